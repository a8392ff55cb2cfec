from billing.models.budgets import Budget, CostCentre, Notice
from billing.models.documents import Document, DocumentKind, MonthClose, Series
from billing.models.ledger import Account, Book, Grant, Payment, Transfer
from billing.models.parties import Customer, Seller, TaxRule
from billing.models.prices import Commitment, Discount, Price
from billing.models.usage import HOLDING_GPUS, Charge, Meter, Unit, UsageRecord

__all__ = [
    "HOLDING_GPUS",
    "Account",
    "Book",
    "Budget",
    "Charge",
    "Commitment",
    "CostCentre",
    "Customer",
    "Discount",
    "Document",
    "DocumentKind",
    "Grant",
    "Meter",
    "MonthClose",
    "Notice",
    "Payment",
    "Price",
    "Seller",
    "Series",
    "TaxRule",
    "Transfer",
    "Unit",
    "UsageRecord",
]
