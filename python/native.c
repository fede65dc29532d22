/* libtrain._native: the calls that a loop makes in every step, for which ctypes is too slow.
 *
 * It links no libtrain, so importing it loads no MPI. It holds the GIL through each call, which is
 * safe because none of the library's threads ever runs Python. */
#define Py_LIMITED_API 0x030a0000
#include <Python.h>

#include "worker_signals.h"

#include <dlfcn.h>
#include <train/train.h>

typedef struct recorder {
    PyObject head;
    train_context_t *ctx;
    long long steps_begun, latest_step;
    __typeof__(train_step) *step;
    __typeof__(train_log) *log;
    __typeof__(train_log_weighted) *log_weighted;
    __typeof__(train_span_begin_as) *span_begin;
    __typeof__(train_span_end) *span_end;
} recorder_t;

static bool find_function(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    if (!address)
        PyErr_Format(PyExc_ImportError, "the library lacks %s", name);
    memcpy(function, &address, sizeof address);
    return address;
}

static PyObject *recorder_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    (void)keywords;
    PyObject *handle, *address;
    if (!PyArg_ParseTuple(arguments, "OO;call libtrain.get_context() for the context", &handle,
                          &address))
        return NULL;
    void *library = PyLong_AsVoidPtr(handle), *ctx = library ? PyLong_AsVoidPtr(address) : NULL;
    if (PyErr_Occurred())
        return NULL;
    recorder_t *self = (recorder_t *)PyType_GenericAlloc(type, 0);
    if (!self)
        return NULL;
    self->ctx = ctx;
    if (find_function(library, "train_step", &self->step)
        && find_function(library, "train_log", &self->log)
        && find_function(library, "train_log_weighted", &self->log_weighted)
        && find_function(library, "train_span_begin_as", &self->span_begin)
        && find_function(library, "train_span_end", &self->span_end))
        return &self->head;
    Py_DECREF(&self->head);
    return NULL;
}

/* The subclass says which statuses are exceptions. */
static bool check(recorder_t *self, train_status_t status)
{
    if (status == TRAIN_OK)
        return true;
    PyObject *result = PyObject_CallMethod(&self->head, "_check", "i", (int)status);
    Py_XDECREF(result);
    return result;
}

static PyObject *none_if(bool succeeded)
{
    return succeeded ? Py_NewRef(Py_None) : NULL;
}

static const char *text_of(PyObject *name)
{
    if (!PyUnicode_CheckExact(name) && !PyUnicode_Check(name)) {
        PyErr_Format(PyExc_TypeError, "a name must be a str, not %R", name);
        return NULL;
    }
    Py_ssize_t size;
    const char *text = PyUnicode_AsUTF8AndSize(name, &size);
    if (text && strlen(text) != (size_t)size) {
        PyErr_Format(PyExc_ValueError, "the name %R has a null character", name);
        return NULL;
    }
    return text;
}

/* torch warns if a tensor that requires a gradient is made a number. */
static double number_of(PyObject *value)
{
    if (PyFloat_CheckExact(value) || PyLong_CheckExact(value) || PyFloat_Check(value)
        || !PyObject_HasAttrString(value, "detach"))
        return PyFloat_AsDouble(value);
    PyObject *detached = PyObject_CallMethod(value, "detach", NULL);
    double number = detached ? PyFloat_AsDouble(detached) : -1;
    Py_XDECREF(detached);
    return number;
}

static bool log_value(recorder_t *self, PyObject *name, PyObject *value, double weight)
{
    const char *text = text_of(name);
    if (!text)
        return false;
    double number = number_of(value);
    if (number == -1 && PyErr_Occurred()) {
        if (PyErr_ExceptionMatches(PyExc_TypeError)) {
            PyErr_Clear();
            PyErr_Format(PyExc_TypeError, "the metric %R must be one number, not %.200R", name,
                         value);
        }
        return false;
    }
    return check(self, weight == 1 ? self->log(self->ctx, text, number)
                                   : self->log_weighted(self->ctx, text, number, weight));
}

static bool log_dict(recorder_t *self, PyObject *values, double weight)
{
    PyObject *name, *value;
    bool logged = true;
    for (Py_ssize_t at = 0; logged && PyDict_Next(values, &at, &name, &value);) {
        /* A value's __float__ may change the dict. */
        Py_INCREF(name);
        Py_INCREF(value);
        logged = log_value(self, name, value, weight);
        Py_DECREF(name);
        Py_DECREF(value);
    }
    return logged;
}

static bool log_mapping(recorder_t *self, PyObject *values, double weight)
{
    if (PyDict_CheckExact(values))
        return log_dict(self, values, weight);
    PyObject *copy = PyDict_New();
    bool logged = copy && PyDict_Update(copy, values) == 0 && log_dict(self, copy, weight);
    Py_XDECREF(copy);
    return logged;
}

static PyObject *recorder_log(recorder_t *self, PyObject *const *arguments, Py_ssize_t count,
                              PyObject *keywords)
{
    bool has_weight =
        keywords && PyTuple_Size(keywords) == 1
        && PyUnicode_CompareWithASCIIString(PyTuple_GetItem(keywords, 0), "weight") == 0;
    bool is_mapping =
        count == 1
        && (PyDict_CheckExact(arguments[0]) || PyObject_HasAttrString(arguments[0], "keys"));
    if ((count != 2 && !is_mapping) || (keywords && !has_weight))
        return PyErr_Format(PyExc_TypeError,
                            "log takes a name and a value, or a mapping, and then only weight=");
    double weight = has_weight ? number_of(arguments[count]) : 1;
    if (weight == -1 && PyErr_Occurred())
        return NULL;
    return none_if(is_mapping ? log_mapping(self, arguments[0], weight)
                              : log_value(self, arguments[0], arguments[1], weight));
}

static PyObject *recorder_step(recorder_t *self, PyObject *number)
{
    long long step = PyLong_AsLongLong(number);
    if (step == -1 && PyErr_Occurred())
        return NULL;
    self->steps_begun += !self->steps_begun || step > self->latest_step;
    self->latest_step = step;
    return none_if(check(self, self->step(self->ctx, step)));
}

static PyObject *recorder_steps_begun(recorder_t *self, PyObject *unused)
{
    (void)unused;
    return PyLong_FromLongLong(self->steps_begun);
}

static PyObject *recorder_span_begin(recorder_t *self, PyObject *arguments)
{
    const char *name;
    int kind, level;
    if (!PyArg_ParseTuple(arguments, "sii:span", &name, &kind, &level))
        return NULL;
    self->span_begin(self->ctx, name, (train_span_kind_t)kind, level);
    return none_if(true);
}

static PyObject *recorder_span_end(recorder_t *self, PyObject *unused)
{
    (void)unused;
    self->span_end(self->ctx);
    return none_if(true);
}

static PyObject *leave_signal_to(PyObject *module, PyObject *arguments)
{
    (void)module;
    int rank, signal_number;
    if (!PyArg_ParseTuple(arguments, "ii", &rank, &signal_number))
        return NULL;
    worker_leave_signal_to(rank, signal_number);
    return none_if(true);
}

#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

static PyMethodDef methods[] = {
    {"step", METHOD(recorder_step), METH_O,
     "step($self, step, /)\n--\n\nBegin this step. Steps may skip or repeat, but not go back."},
    {"log", METHOD(recorder_log), METH_FASTCALL | METH_KEYWORDS,
     "log(name, value, *, weight=1.0), or log({name: value}, *, weight=1.0)\n\n"
     "Log values in this rank's current step."},
    {"_steps_begun", METHOD(recorder_steps_begun), METH_NOARGS, NULL},
    {"_span_begin", METHOD(recorder_span_begin), METH_VARARGS, NULL},
    {"_span_end", METHOD(recorder_span_end), METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, __extension__(void *) recorder_new}, {Py_tp_methods, methods}, {0}};
static PyType_Spec recorder_spec = {.name = "libtrain._native.Recorder",
                                    .basicsize = sizeof(recorder_t),
                                    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                                    .slots = slots};
static PyMethodDef functions[] = {{"leave_signal_to", leave_signal_to, METH_VARARGS, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "libtrain._native", .m_size = -1,
                                 .m_methods = functions};

/* For trainrun, which reads the frames of a rank that hangs: see launcher/stacks/python_frames.c.
 */
__attribute__((visibility("default"))) struct {
    uint64_t minor_version;
    void *thread, *code_type;
} libtrain_python_thread;

static void note_thread(void)
{
    libtrain_python_thread.minor_version = strtoull(Py_GetVersion() + strlen("3."), NULL, 10);
    libtrain_python_thread.thread = PyThreadState_Get();
    PyObject *code = Py_CompileString("", "", Py_file_input);
    libtrain_python_thread.code_type = code ? Py_TYPE(code) : NULL;
    Py_XDECREF(code);
    PyErr_Clear();
}

PyMODINIT_FUNC PyInit__native(void);
PyMODINIT_FUNC PyInit__native(void)
{
    note_thread();
    PyObject *module = PyModule_Create(&definition);
    PyObject *recorder = module ? PyType_FromSpec(&recorder_spec) : NULL;
    if (!recorder || PyModule_AddObjectRef(module, "Recorder", recorder) != 0
        || PyModule_AddStringMacro(module, TRAIN_VERSION) != 0
        || PyModule_AddStringMacro(module, INSTALLED_LIBRARY_DIR) != 0
        || PyModule_AddIntMacro(module, SOVERSION) != 0)
        Py_CLEAR(module);
    Py_XDECREF(recorder);
    return module;
}
