/* peeking.py in C. Nothing here depends on torch's ABI, or on one release of NumPy. */

#include <Python.h>

typedef struct {
    PyObject_HEAD
    char *data;
    int dimensions;
    void *shape, *strides, *base, *dtype;
    int flags;
    void *weak_references, *buffer_info;
    PyObject *handler;
} Array;

static inline Py_ssize_t identity(PyObject *obj) { return (Py_ssize_t)(size_t)obj; }

static inline Py_ssize_t references(PyObject *obj) { return Py_REFCNT(obj); }

/* The collector cannot see into records, so a list of them would only make it run more often. */
static inline PyObject *new_list(void) {
    PyObject *list = PyList_New(0);
    if (list != NULL) {
        PyObject_GC_UnTrack(list);
    }
    return list;
}

static int add_referent(PyObject *held, void *found) { return PyList_Append(found, held); }

static inline PyObject *referents(PyObject *obj) {
    PyObject *found = PyList_New(0);
    traverseproc traverse = PyObject_IS_GC(obj) ? Py_TYPE(obj)->tp_traverse : NULL;
    if (found != NULL && traverse != NULL && traverse(obj, add_referent, found) != 0) {
        Py_CLEAR(found);
    }
    return found;
}

/* Compiled functions have no frames, so the running one is the program's. */
static inline Py_ssize_t callers_identity(void) { return identity((PyObject *)PyEval_GetFrame()); }

static inline PyObject *callers_frame(void) {
    PyObject *frame = (PyObject *)PyEval_GetFrame();
    return Py_NewRef(frame ? frame : Py_None);
}

static inline PyObject *frame_with(Py_ssize_t Py_UNUSED(wanted)) { return callers_frame(); }

static inline PyObject *caller_of(PyObject *frame) {
    PyObject *back = PyFrame_Check(frame) ? (PyObject *)PyFrame_GetBack((void *)frame) : NULL;
    return back != NULL || PyErr_Occurred() ? back : Py_NewRef(Py_None);
}

static inline Py_ssize_t code_identity(PyObject *frame) {
    PyObject *code = PyFrame_Check(frame) ? (PyObject *)PyFrame_GetCode((void *)frame) : NULL;
    Py_XDECREF(code); /* the frame holds it */
    return identity(code);
}

static inline int is_instance(PyObject *obj, PyObject *cls) {
    return PyType_Check(cls) && PyObject_TypeCheck(obj, (PyTypeObject *)cls);
}

/* For the next four, the caller has checked that this is a living ndarray. */
static inline Py_ssize_t data_pointer(PyObject *array) {
    return (Py_ssize_t)(size_t)((Array *)array)->data;
}

static inline Py_ssize_t data_pointer_at(Py_ssize_t id) { return data_pointer((void *)(size_t)id); }

static inline Py_ssize_t array_flags(PyObject *array) { return ((Array *)array)->flags; }

static inline PyObject *mark(PyObject *array) {
    PyObject *shared = ((Array *)array)->handler;
    if (shared == NULL || Py_REFCNT(shared) == 1) {
        return Py_NewRef(shared ? shared : Py_None);
    }
    const char *name = PyCapsule_GetName(shared);
    void *handler = PyCapsule_GetPointer(shared, name);
    PyObject *own = handler ? PyCapsule_New(handler, name, NULL) : NULL;
    if (own != NULL) {
        ((Array *)array)->handler = Py_NewRef(own);
    }
    return own;
}

static inline PyObject *field(PyObject *descriptor, PyObject *obj) {
    descrgetfunc get = Py_TYPE(descriptor)->tp_descr_get;
    if (get == NULL) {
        PyErr_SetString(PyExc_TypeError, "not a descriptor");
        return NULL;
    }
    return get(descriptor, obj, (PyObject *)Py_TYPE(obj));
}

/* The bytes of a living ndarray that owns them, if they are few and dense, and else None. */
static inline PyObject *small_copy(Py_ssize_t id, PyObject *nbytes) {
    Array *array = (Array *)(size_t)id;
    PyObject *count = field(nbytes, (PyObject *)array);
    if (count == NULL) {
        return NULL;
    }
    Py_ssize_t size = PyLong_AsSsize_t(count);
    Py_DECREF(count);
    int is_small = 0 <= size && size <= 16384 && (array->flags & 0x3);
    return is_small ? PyBytes_FromStringAndSize(array->data, size) : Py_NewRef(Py_None);
}
