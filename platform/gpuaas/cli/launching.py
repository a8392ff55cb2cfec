"""From a draft to a workload: the price and the start, the question, the upload and the launch."""

from contextlib import ExitStack
from typing import NoReturn

import typer

from gpuaas.cli import quotes, ssh_config, watching, wording
from gpuaas.cli.drafts import Draft
from gpuaas.cli.output import INTERRUPTED, facts, fail, say, show, show_json
from gpuaas.cli.session import confirm, connected
from gpuaas.cli.spec_flags import flag_for
from gpuaas.client import Client, State, Unreachable, Workload, WorkloadSpec
from gpuaas.client.ids import is_id
from gpuaas.client.packing import Archive, packed


def launch(draft: Draft, *, yes: bool, detach: bool, as_json: bool) -> NoReturn:
    """Follows a job to its end, and an instance until it runs."""
    draft.spec()
    with connected() as cloud:
        workload = _submit(cloud, draft, yes=yes)
        with watching.detachable(workload.array_id or workload.id):
            ssh_config.refresh_quietly(cloud)
            if detach:
                status = 0
                show_json(workload) if as_json else show(workload.array_id or workload.id)
            elif workload.array_id:
                status = watching.follow_array(cloud, workload.array_id, as_json=as_json)
            else:
                status = watching.follow(cloud, workload, as_json=as_json)
    raise typer.Exit(status)


def start(name: str, *, offer: str | None, gpus: int | None, yes: bool, detach: bool, as_json: bool) -> NoReturn:
    with connected() as cloud:
        workload = cloud.workloads.find(name)
        if workload.state != State.STOPPED:
            fail(f"{wording.titled(workload)} is {workload.state}. Only a stopped workload can be started.")
        like = workload.model_dump(include={"kind", "command", "nodes", "pool", "preemptible", "precision", "labels"})
        like |= {"offer": offer or workload.offer, "gpus": workload.gpus if gpus is None else gpus}
        draft = Draft({**like, "cost_centre": like["labels"].pop("cost-centre", None)}, flag_for)
        with draft.blamed():
            quote = cloud.workloads.quote(draft.spec())
            say(*facts([("GPUs", wording.gpus(quote, simulated=workload.simulated)), *quotes.price_facts(quote)]))
            if workload.sizing and not offer:
                say(*facts(quotes.choice_facts(workload.sizing, workload.offer, quote.currency)))
            confirm(f"Start {workload.name}?", yes=yes)
            workload = cloud.workloads.start(workload.id, offer=offer, gpus=gpus)
        with watching.detachable(workload.id):
            ssh_config.refresh_quietly(cloud)
            if not detach:
                workload = watching.Narrator().until(cloud, workload.id, State.RUNNING)
            if workload.state == State.RUNNING:
                say(*watching.ways_in(cloud, workload))
    show_json(workload) if as_json else show(workload.id)
    raise typer.Exit(0 if detach else watching.exit_status(workload))


def _submit(cloud: Client, draft: Draft, *, yes: bool) -> Workload:
    after = [each if is_id(each) else cloud.workloads.find(each).id for each in draft.fields.get("after", ())]
    changes: dict[str, object] = {"after": after} if after else {}
    with ExitStack() as stack, draft.blamed():
        quote = cloud.workloads.quote(draft.spec(**changes))
        with watching.spinner("Packing the folder"):
            archive = stack.enter_context(packed(draft.folder)) if draft.folder else None
        offer = next((each for each in cloud.offers() if each.id == quote.offer), None)
        say(*quotes.terms(quote, offer), *(_upload_facts(draft, archive) if archive else ()))
        if (name := draft.spec().name) and any(
            each.name == name for each in cloud.workloads.list(active=True, search=name)
        ):
            say(*facts([("Note", f"There is a workload named {name} already. This will be another.")]))
        confirm("Launch it?", yes=yes)
        if archive:
            with watching.spinner(f"Uploading {wording.size(archive.size_bytes)}"):
                changes["upload"] = cloud.upload(archive).id
        if not quote.sizing:
            changes["offer"] = quote.offer  # at the price that was shown, even if only a dearer one has room by now
        return _create(cloud, draft.spec(**changes))


def _create(cloud: Client, spec: WorkloadSpec) -> Workload:
    doubt = "It may have been launched all the same. Look with `gpuaas ps` before you try again."
    try:
        workload = cloud.workloads.launch(spec)
    except KeyboardInterrupt:
        fail(doubt, status=INTERRUPTED)
    except Unreachable as error:
        fail(str(error), doubt)
    say(f"Launched the array {workload.array_id}." if workload.array_id else f"Launched {wording.titled(workload)}.")
    return workload


def _upload_facts(draft: Draft, archive: Archive) -> list[str]:
    assert draft.folder
    what = f"{wording.count(archive.files, 'file')} of {draft.folder.resolve()}, {wording.size(archive.size_bytes)}"
    links = ", ".join(archive.dangling_links[:5])
    return facts([("Upload", what), ("Note", links and f"These links lead out of it and are not followed: {links}.")])
