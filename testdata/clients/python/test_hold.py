import os
import time


def test_holds(cluster):
    cluster.spawn(["sh", "-c", 'touch "$0"; sleep 600; true', os.environ["READY_FILE"]])
    time.sleep(600)
