import time


def work():
    t = time.perf_counter()
    while time.perf_counter() - t < 0.0002:
        pass
