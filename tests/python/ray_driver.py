"""Starts a cluster of two nodes on loopback, and writes report.json in the current folder."""

import json
import os
import signal
import sys

import ray
from ray.cluster_utils import Cluster
from vlm.ray import answer_folder


def workers() -> dict[str, dict]:
    """This cluster's own, from its table of actors."""
    actors = ray._private.state.actors()
    return {key: actor for key, actor in actors.items() if "_Worker" in actor["ActorClassName"]}


def answer_while_a_worker_dies(options: dict) -> dict:
    records, victim = [], None
    dataset = answer_folder("folder", "What?", load={"threads": 1}, files_per_task=3, **options)
    for batch in dataset.iter_batches(batch_size=None, batch_format="pyarrow", prefetch_batches=0):
        records += batch.to_pylist()
        living = [key for key, actor in workers().items() if actor["State"] == "ALIVE"]
        if victim is None and living:
            victim = living[0]
            os.kill(workers()[victim]["Pid"], signal.SIGKILL)
    return {
        "records": records,
        "restarts": sorted(actor["NumRestarts"] for actor in workers().values()),
        "nodes": [node["NodeManagerAddress"] for node in ray.nodes()],
    }


def main(options: str, example: str) -> None:
    node = {"num_cpus": 2, "object_store_memory": 100 << 20, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        cluster.add_node(**node)
        ray.init(address=cluster.address, log_to_driver=False)
        report = answer_while_a_worker_dies(json.loads(options))
        exec(example)
        cut_short = answer_folder("scans", "What?", schema={"const": "a" * 9}, max_tokens=2)
        report["cut_short"] = cut_short.take_all()
        try:
            answer_folder("scans", "What?", top_p=7).take_all()
        except ray.exceptions.RayTaskError as error:
            report["refusal"] = str(error)
        with open("report.json", "w") as file:
            json.dump(report, file)
    finally:
        ray.shutdown()
        cluster.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])
