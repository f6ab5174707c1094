"""The process that speaks for one host through jax.distributed. `hosts` starts it.

Its first line of output has this host's number, the number of hosts, and the layout of its TPU chips. After that,
each line on its input is this host's note for one meeting, and each line of output has every host's note.
An empty line ends it. JAX ends this process if another host is lost.
"""

import json
import os
import queue
import resource
import sys
import threading
from typing import Any

_FOREVER_MS = 2**31 - 1


def main(options: dict[str, Any]) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    notes: queue.SimpleQueue[str] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(notes,), daemon=True).start()
    import jax

    # JAX's only public exchange between hosts is a collective. That needs a connection between every two hosts, and
    # times out while one of them is still extracting. Its key-value store has neither fault, but no public name.
    from jax._src.distributed import global_state

    jax.distributed.initialize(**options)
    client: Any = global_state.client
    index, count, meeting = global_state.process_id, global_state.num_processes, 0
    print(json.dumps([index, count, chips(options)]), flush=True)
    while note := notes.get():
        meeting += 1
        client.key_value_set(f"audit_jax/{meeting}/{index}", note)
        everyones = (client.blocking_key_value_get(f"audit_jax/{meeting}/{host}", _FOREVER_MS) for host in range(count))
        print(f"[{','.join(everyones)}]", flush=True)
    jax.distributed.shutdown()
    os._exit(0)


def chips(options: dict[str, Any]) -> str | None:
    """Returns the layout of this Cloud TPU VM's chips, such as 2,2,1. JAX has no public way to read it."""
    from jax._src.clusters.cloud_tpu_cluster import get_tpu_env_value

    return get_tpu_env_value("CHIPS_PER_HOST_BOUNDS") if options["cluster_detection_method"] == "gcetpu" else None


def _listen(notes: "queue.SimpleQueue[str]") -> None:
    with open(sys.stdin.fileno(), encoding="utf-8", closefd=False) as lines:
        for line in lines:
            notes.put(line.strip())
    os._exit(1)  # the job is dead, and the other hosts must come to know


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
