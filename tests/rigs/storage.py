"""Nodes with room for volumes, and the operator's storage, for the `cloud` rig."""

from gpuaas.protocol import node as wire
from provisioning.storage import tasks
from tests.rigs.cloud import MODEL, PRICE, PlayedNode

GIB_HOUR = 137  # the default price of a local volume
NFS = {"kind": "nfs", "location": "files.example:/volumes", "options": "nfsvers=4.1,hard"}
DATA_SET = {"kind": "folder", "location": "/data/imagenet"}


def add_node(cloud, gpus=8, *, volume_gib=100, model=MODEL, pool="default"):
    inventory = cloud.inventory(gpus, model, volume_mib=volume_gib * 1024)
    node = PlayedNode(cloud.join(inventory, pool=pool).json()["node_id"], inventory.hostname * 8, inventory)
    for offer in cloud.operator.list("operator/offers"):
        if offer["state"] == "proposed":
            cloud.operator.patch(f"operator/offers/{offer['id']}", price_micros_per_hour=PRICE, published=True)
    cloud.nodes.append(node)
    return node


def add_volume(api, name="data", size_gib=10, **fields):
    """Returns its path in the API."""
    return f"volumes/{api.post('volumes', name=name, size_gib=size_gib, **fields)['id']}"


def add_shared_type(cloud, **fields):
    draft = {"id": "nfs", "name": "Shared", "source": NFS, "price_micros_per_gib_hour": 400, **fields}
    return cloud.operator.post("operator/volume-types", **draft)


def add_mount(cloud, *grants, **fields):
    """Each grant is a slug and whether it is read-only."""
    draft = {"id": "imagenet", "source": DATA_SET, **({} if "node" in fields else {"pools": ["default"]}), **fields}
    return cloud.operator.post("operator/mounts", grants=as_grants(*grants), **draft)


def as_grants(*grants):
    return [{"tenant": slug, "read_only": read_only} for slug, read_only in grants]


def sweep():
    tasks.sweep()


def erase(node):
    node.report(*(wire.VolumeErased(volume_id=each.id) for each in node.desired.erase_volumes))


def node_of(cloud, workload_id):
    [found] = [n for n in cloud.nodes if n.desired and any(a.workload_id == workload_id for a in n.desired.assignments)]
    return found


def end(cloud, api, workload_id):
    api.delete(f"workloads/{workload_id}")
    cloud.settle()


def refusal_of(api, **spec):
    """A launch's faults, by field."""
    problem = api.refusal("POST", "workloads", {"offer": "h100", **spec})
    return {each["field"]: each["message"] for each in problem["errors"]}
