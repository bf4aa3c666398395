/* peeking.py in C. Nothing here depends on torch's ABI, or on one release of NumPy. */

#include <Python.h>

static inline size_t identity(PyObject *obj) { return (size_t)obj; }

static inline Py_ssize_t references(PyObject *obj) { return Py_REFCNT(obj); }

/* Compiled functions have no frames, so the running one is the program's. */
static inline size_t callers_identity(void) { return (size_t)PyEval_GetFrame(); }

static inline PyObject *frame_with(size_t Py_UNUSED(wanted)) {
    PyObject *frame = (PyObject *)PyEval_GetFrame();
    return Py_NewRef(frame ? frame : Py_None);
}

static inline int is_instance(PyObject *obj, PyObject *cls) {
    return PyType_Check(cls) && PyObject_TypeCheck(obj, (PyTypeObject *)cls);
}

/* The caller has checked that this is an ndarray. */
static inline size_t data_pointer(PyObject *array) {
    return (size_t)*(char **)((char *)array + sizeof(PyObject));
}

static inline PyObject *field(PyObject *descriptor, PyObject *obj) {
    descrgetfunc get = Py_TYPE(descriptor)->tp_descr_get;
    if (get == NULL) {
        PyErr_SetString(PyExc_TypeError, "not a descriptor");
        return NULL;
    }
    return get(descriptor, obj, (PyObject *)Py_TYPE(obj));
}
