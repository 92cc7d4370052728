/* A thread that asks for the GIL while the interpreter ends is killed on the spot, and one that
 * asks later crashes. So Weir's threads come in through a gate, which `atexit` closes. */
#include "api/python/native/binding.h"

#include <stdatomic.h>

#define PAUSE_MICROSECONDS 1000

static atomic_bool closed;
static atomic_int visitors;
static _Thread_local int own_visits;
static _Atomic(loan *) returned_loans;

static bool pass(void) {
    visitors++;
    if (!closed) return true;
    visitors--;
    return false;
}

bool gate_enter(visit *visit) {
    if (!pass()) return weir_set_error(WEIR_CANCELLED, "Python is exiting") == WEIR_OK;
    own_visits++;
    visit->gil = PyGILState_Ensure();
    PyErr_Fetch(&visit->type, &visit->value, &visit->traceback);
    return true;
}

void gate_leave(visit *visit) {
    PyErr_Restore(visit->type, visit->value, visit->traceback);
    PyGILState_Release(visit->gil);
    own_visits--;
    visitors--;
}

bool gate_is_closed(void) {
    return closed;
}

bool thread_is_in_callback(void) {
    return own_visits > 0;
}

void loans_collect(void) {
    loan *each = returned_loans ? atomic_exchange(&returned_loans, NULL) : NULL;
    for (loan *next; each; each = next) {
        next = each->next;
        each->end(each);
    }
}

static int collect_on_main_thread(void *Py_UNUSED(unused)) {
    loans_collect();
    return 0;
}

/* The main thread may be asleep, or its list of calls full, so each new loan also collects. */
void loan_give_back(loan *loan) {
    struct loan *first = returned_loans;
    do {
        loan->next = first;
    } while (!atomic_compare_exchange_weak(&returned_loans, &first, loan));
    if (first || !pass()) return;
    (void)Py_AddPendingCall(collect_on_main_thread, NULL);
    visitors--;
}

static void end_reference(loan *ended) {
    Py_DECREF(((lent_object *)ended)->object);
    free(ended);
}

lent_object *lend_object(PyObject *object) {
    loans_collect();
    lent_object *lent = malloc(sizeof *lent);
    if (!lent) return (lent_object *)PyErr_NoMemory();
    *lent = (lent_object){.loan.end = end_reference, .object = Py_NewRef(object)};
    return lent;
}

void give_object_back(void *lent) {
    loan_give_back(lent);
}

static PyObject *close_gate(PyObject *Py_UNUSED(self), PyObject *arguments) {
    double patience;
    if (!PyArg_ParseTuple(arguments, "d", &patience)) return NULL;
    closed = true;
    for (long pauses = (long)(patience * 1e6 / PAUSE_MICROSECONDS);
         pauses > 0 && visitors > own_visits; pauses--) {
        WITHOUT_GIL(usleep(PAUSE_MICROSECONDS));
        if (PyErr_CheckSignals() != 0) return NULL;
    }
    Py_RETURN_NONE;
}

void gate_after_fork(void) {
    visitors = own_visits;
}

PyMethodDef gate_functions[] = {{"close_gate", close_gate, METH_VARARGS, NULL}, {0}};
