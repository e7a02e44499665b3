"""What a run may plan for: whether there are GPUs, and how many threads a trial gets."""

from dataclasses import dataclass

from projbench.errors import InputError
from projbench.methods.variant import Variant
from projbench.results.store import Store
from projbench.runner.resources import Node, local_node, unusable_gpu
from projbench.scheduling.cluster import Request, live_nodes, wait_for_node
from projbench.scheduling.observer import Observer
from projbench.suite.schema import Suite

_MOST_DEFAULT_THREADS = 8


@dataclass(frozen=True)
class Capacity:
    machine: Node | None  # this one, if it is all there will be; None on a cluster
    gpus: bool
    threads: int
    awaited: Request | None = None  # a first node, which never came

    def gave_up_on(self, request: Request) -> bool:
        return bool(
            self.awaited and dict(self.awaited.resources).keys() <= dict(request.resources).keys()
        )

    def memory(self, suite: Suite) -> float:
        """Ray's figure for a node leaves out its object store, so a cluster's is not relied on."""
        machine = self.machine.resources["memory"] if self.machine else 1e15
        return min(machine, (suite.memory_limit_gb or 1e6) * 1e9)


def local_capacity(suite: Suite, observer: Observer) -> Capacity:
    machine = local_node()
    threads = suite.threads or default_threads([machine], max(suite.workers, default=1))
    if threads > machine.cpus:
        raise InputError(f"--threads is {threads}, but this machine has {machine.cpus} cores.")
    if suite.resources or suite.accelerator:
        raise InputError("resources and accelerator choose a cluster's nodes; give its --address.")
    if suite.device != "cpu" and (reason := unusable_gpu()):
        observer.warn(f"This machine's GPU is not used: {reason}.")
    return Capacity(machine, machine.gpus > 0, threads)


def cluster_capacity(
    suite: Suite, variants: list[Variant], store: Store, wait: bool, observer: Observer
) -> Capacity:
    """Ray does not say what its autoscaler could add, so a first node may be asked for."""
    nodes = [node for node in live_nodes() if node.cpus]
    gpus = bool(suite.accelerator) or any(node.gpus for node in nodes)
    able = [v for v in variants if "cuda" in v.devices or v.unknown]
    undecided = ", ".join(v.label for v in able if v.requested.get("device", "auto") == "auto")
    if undecided and suite.device == "auto" and not gpus:
        if not nodes:
            resume = f" To resume, also pass --out {store.folder}." if store.exists() else ""
            raise InputError(
                f"The cluster has no workers yet, so it is unknown whether {undecided} can have a "
                f"GPU. Pass --device cuda to wait for GPU workers, or --device cpu.{resume}"
            )
        observer.warn(
            f"No node has a GPU now. To wait for one for {undecided}, pass --device cuda."
        )
    offered = suite.device == "cuda" or (suite.device == "auto" and gpus)
    cuda = bool(undecided and offered) or any(v.requested.get("device") == "cuda" for v in able)
    smallest, threads = Request.of(suite, 1, cuda), suite.threads
    had_room = smallest.room_among(nodes) > 0
    # Threads are part of a trial's key, so a resumed run keeps them though the cluster has changed.
    earlier = store.manifest().get("threads") if store.exists() else None
    if (
        not threads
        and earlier
        and (not had_room or Request.of(suite, earlier, cuda).room_among(nodes))
    ):
        threads = earlier
    if wait and not had_room and (not threads or any(v.unknown for v in variants)):
        if not wait_for_node(smallest, suite.queue_timeout, observer.waiting):
            return Capacity(None, gpus, threads or default_threads(nodes), smallest)
        nodes = live_nodes()
    # On GPUs, and on a cluster that grows, more workers take more nodes and not fewer threads.
    workers = max(suite.workers, default=1) if had_room and not cuda else 1
    fitting = [node for node in nodes if smallest.room_among([node])] or nodes
    return Capacity(None, gpus, threads or default_threads(fitting, workers))


def default_threads(nodes: list[Node], workers: int = 1) -> int:
    """As many as let every node run a trial, every GPU one of its own, and ``workers`` at once."""
    shares = [node.cpus // max(1, node.gpus) for node in nodes if node.cpus]
    most = min(_MOST_DEFAULT_THREADS, *shares) if shares else 1
    return next((n for n in range(most, 1, -1) if sum(m.cpus // n for m in nodes) >= workers), 1)
