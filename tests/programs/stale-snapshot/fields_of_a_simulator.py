"""A binding hands out its fields as arrays, and one capsule keeps all of them alive."""

import ctypes

import numpy as np

make_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))
BASE_FIELD = object.__basicsize__ + 4 * ctypes.sizeof(ctypes.c_void_p)


def bound(block, capsule):
    """As `PyArray_SetBaseObject` leaves it."""
    array = np.frombuffer(block)
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(capsule))
    ctypes.c_void_p.from_address(id(array) + BASE_FIELD).value = id(capsule)
    return array


class Simulator:
    def __init__(self):
        capsule = make_capsule(1, None, None)
        self.position = bound(bytearray(16), capsule)
        self.speed = bound(bytearray(16), capsule)

    def step(self):
        self.speed += 1
        self.position += self.speed


simulator, track = Simulator(), []
# --- faulty ---
for _ in range(6):
    simulator.step()
    record = {
        "energy": float(simulator.speed @ simulator.speed),
        "position": simulator.position,  # <-
    }
    track.append(record)
print("symptom:", np.ptp([record["position"] for record in track]) == 0)
# --- innocent twin ---
for _ in range(6):
    simulator.step()
    record = {
        "energy": float(simulator.speed @ simulator.speed),
        "position": simulator.position.copy(),
    }
    track.append(record)
print("symptom:", np.ptp([record["position"] for record in track]) == 0)
