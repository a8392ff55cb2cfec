"""An install in this process with an AWS account on the rig. The tests play the machines that it rents."""

from provisioning.clouds import queries, tasks
from provisioning.clouds.operations.interruptions import take_notice
from tenants.access import all_tenants
from tests.rigs.aws import ACCOUNT
from tests.rigs.cloud import PlayedNode

L4 = "NVIDIA L4"
L4_PRICE = 1_000_000


def run_here(task, argument):
    task(argument)


class Renting:
    def __init__(self, cloud, aws, **scaling):
        self.cloud, self.aws, self.operator = cloud, aws, cloud.operator
        self.nodes = {}  # by machine id
        self.run = run_here  # each task that calls the cloud
        self.operator.post("operator/clouds", **ACCOUNT)
        self.read_prices()
        self.operator.patch("operator/offers/l4", price_micros_per_hour=L4_PRICE, published=True)
        self.scale(**{"mode": "reactive", **scaling})

    def read_prices(self):
        self.run(tasks.read_account, "aws")

    def scale(self, **settings):
        return self.operator.patch("operator/pools/default/scaling", **settings)

    def work(self, rounds=1, **duration):
        """Time passes, the workers do all that is due, and a cycle follows that up."""
        for _ in range(rounds):
            self.step(**duration)
        self.cycle()

    def step(self, **duration):
        if duration:
            self.cloud.pass_time(**duration)
        self.cycle()
        tasks.sweep()
        for rental_id in list(queries.rentals_due().values_list("pk", flat=True)):
            self.run(tasks.advance, rental_id)
        self.run(tasks.reconcile, "aws")

    def cycle(self):
        self.cloud.schedule()
        for node in self.cloud.nodes:
            if not node.silent and node.desired:
                node.converge()

    def join(self, machine, **changes):
        listing = queries.listings().filter(machine_type=machine.machine_type).first()
        sizes = {name: getattr(listing, name) for name in ("cpu_milli", "memory_mib", "disk_mib")}
        inventory = self.cloud.inventory(changes.pop("gpus", listing.gpus), changes.pop("model", L4), **sizes | changes)
        reply = self.cloud.join(inventory, token=machine.join_token)
        if reply.status_code < 300:
            self.nodes[machine.id] = PlayedNode(reply.json()["node_id"], inventory.hostname * 8, inventory)
            self.cloud.nodes.append(self.nodes[machine.id])
        return self.nodes.get(machine.id)

    def boot(self):
        """Whatever is wanted is rented, joins, and starts its work. Returns the newest machine."""
        self.work()
        for machine in self.aws.live:
            if machine.id not in self.nodes:
                self.join(machine)
        self.work()
        return self.aws.live[-1]

    def notify(self, machine, within_ms=120_000):
        with all_tenants():
            take_notice(self.nodes[machine.id].id, within_ms=within_ms)

    @property
    def states(self):
        """Oldest first."""
        return [each["state"] for each in reversed(self.operator.list("operator/rentals"))]

    @property
    def alerts(self):
        return {each["kind"]: each["text"] for each in self.operator.list("operator/cloud-alerts")}
