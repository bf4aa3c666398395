/* Counts the bytes that NumPy allocates for arrays, in each thread. `counting.pyi` lists its parts.
 *
 * NumPy gets that memory from a handler (NEP 49). Its default one's functions are replaced by some
 * that count and then call them, so every array is still freed as it would have been.
 */
#include <Python.h>

#ifdef _MSC_VER
#define THREAD_LOCAL __declspec(thread)
#else
#define THREAD_LOCAL _Thread_local
#endif

#define DEFAULT_HANDLER 306 /* its place in the table of NumPy's C interface */
#define SMALLEST 1024       /* bytes; anything less is taken for bookkeeping */

typedef struct {
    void *context;
    void *(*malloc)(void *, size_t);
    void *(*calloc)(void *, size_t, size_t);
} Allocator; /* more fields follow */

typedef struct {
    char name[127];
    uint8_t version;
    Allocator allocator;
} Handler;

static Allocator original;
static THREAD_LOCAL size_t allocated;

static void *counted(void *memory, size_t size) {
    allocated += memory != NULL && size >= SMALLEST ? size : 0;
    return memory;
}

static void *counting_malloc(void *context, size_t size) {
    return counted(original.malloc(context, size), size);
}

static void *counting_calloc(void *context, size_t count, size_t size) {
    return counted(original.calloc(context, count, size), count * size);
}

static PyObject *install(PyObject *Py_UNUSED(module), PyObject *interface) {
    void **table = PyCapsule_GetPointer(interface, NULL);
    Handler *handler =
        table ? PyCapsule_GetPointer(*(PyObject **)table[DEFAULT_HANDLER], "mem_handler") : NULL;
    if (handler == NULL) {
        return NULL;
    }
    if (original.malloc == NULL) {
        original = handler->allocator;
        handler->allocator.malloc = counting_malloc;
        handler->allocator.calloc = counting_calloc;
    }
    Py_RETURN_NONE;
}

static PyObject *take(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing)) {
    size_t size = allocated;
    allocated = 0;
    return PyLong_FromSize_t(size);
}

static int call(void *function) {
    PyObject *result = PyObject_CallNoArgs(function);
    Py_DECREF((PyObject *)function);
    Py_XDECREF(result);
    return result == NULL ? -1 : 0;
}

static PyObject *call_soon(PyObject *Py_UNUSED(module), PyObject *function) {
    if (Py_AddPendingCall(call, Py_NewRef(function)) < 0) {
        Py_DECREF(function);
    }
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"install", install, METH_O, NULL},
    {"take", take, METH_NOARGS, NULL},
    {"call_soon", call_soon, METH_O, NULL},
    {NULL, NULL, 0, NULL},
};
static PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT, .m_name = "counting", .m_methods = functions};

PyMODINIT_FUNC PyInit_counting(void) { return PyModule_Create(&definition); }
