"""The page that stands in for Stripe's own. It has no field for a card's number, so nobody can enter a real one."""

from decimal import Decimal
from html import escape
from pathlib import Path
from string import Template

from babel.numbers import format_currency, get_currency_precision

from gpuaas.server.demo.stripe.account import Object
from gpuaas.server.demo.stripe.cards import BEHAVIOUR, Card

_FRAME = Template(Path(__file__).with_name("page.html").read_text())


def form(session: Object, error: str = "") -> str:
    amount = _amount(session)
    choices = "".join(
        f'<label><input type="radio" name="card" value="{card}"{" checked" if card == Card.WORKS else ""}>'
        f"<span>{behaviour}<small>Visa ending in {card[-4:]}</small></span></label>"
        for card, behaviour in BEHAVIOUR.items()
    )
    return _FRAME.substitute(
        content=f"""<h1>{escape(session["name"])}</h1><p class="amount">{amount}</p>
        <form method="post"><fieldset><legend>Choose a test card</legend>{choices}</fieldset>
        <p role="alert">{escape(error)}</p><button>{f"Pay {amount}" if amount else "Save the card"}</button></form>
        <a href="{escape(session["cancel_url"])}">Back</a>"""
    )


def over() -> str:
    return _FRAME.substitute(content="<h1>This page is no longer open</h1><p>Start again from the dashboard.</p>")


def _amount(session: Object) -> str:
    if session["amount_total"] is None:
        return ""
    currency = session["currency"].upper()
    units = Decimal(session["amount_total"]).scaleb(-get_currency_precision(currency))
    return format_currency(units, currency, locale="en")
