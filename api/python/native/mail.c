/* News of finished work. Weir's callback may not wait, so it only posts a letter, which a thread of
 * Python's own collects. */
#include "api/python/native/binding.h"

#include <pthread.h>

struct letter {
    struct letter *next;
    PyObject *recipient;
    weir_status status;
    char *message;
    weir_response *response; /* A batcher's answer, in place of those two. */
};

static struct mailbox {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    letter *first, *last;
} box = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, NULL};

void mail_after_fork(void) {
    box = (struct mailbox){PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, NULL, NULL};
}

letter *letter_to(PyObject *recipient) {
    letter *blank = calloc(1, sizeof *blank);
    if (!blank) return (letter *)PyErr_NoMemory();
    blank->recipient = Py_NewRef(recipient);
    return blank;
}

void letter_discard(letter *unsent) {
    Py_DECREF(unsent->recipient);
    weir_response_release(unsent->response);
    free(unsent->message);
    free(unsent);
}

static void send_letter(letter *sent) {
    pthread_mutex_lock(&box.lock);
    *(box.first ? &box.last->next : &box.first) = sent;
    box.last = sent;
    pthread_cond_signal(&box.filled);
    pthread_mutex_unlock(&box.lock);
}

static void post(void *user, weir_status status) {
    letter *sent = user;
    sent->status = status;
    if (status != WEIR_OK) sent->message = strdup(weir_last_error());
    send_letter(sent);
}

void post_response(void *user, weir_response *response) {
    letter *sent = user;
    sent->response = response;
    send_letter(sent);
}

static letter *await_letter(void) {
    pthread_mutex_lock(&box.lock);
    while (!box.first) pthread_cond_wait(&box.filled, &box.lock);
    letter *taken = box.first;
    box.first = taken->next;
    pthread_mutex_unlock(&box.lock);
    return taken;
}

static PyObject *notify(PyObject *Py_UNUSED(self), PyObject *arguments) {
    engine_object *engine;
    weir_var *var;
    PyObject *recipient;
    if (!PyArg_ParseTuple(arguments, "O!O&O", engine_type, &engine, to_var, &var, &recipient)) {
        return NULL;
    }
    letter *blank = letter_to(recipient);
    if (!blank) return NULL;
    vigil watch = vigil_begin(FOR_EVER);
    PyThreadState *thread = PyEval_SaveThread();
    weir_status status = vigil_await_room(&watch, engine);
    if (status == WEIR_OK) status = weir_var_notify(var, post, blank);
    PyEval_RestoreThread(thread);
    if (status != WEIR_OK) letter_discard(blank);
    return vigil_end(&watch, status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *news_in(const letter *taken) {
    if (taken->response) return response_to_python(taken->response);
    if (taken->status == WEIR_OK) return Py_NewRef(Py_None);
    return error_of(taken->status,
                    taken->message ? taken->message : weir_status_name(taken->status));
}

/* Waits for a letter, and calls its recipient with the failure, a response's outputs or None. */
static PyObject *deliver(PyObject *Py_UNUSED(self), PyObject *Py_UNUSED(arguments)) {
    letter *taken;
    WITHOUT_GIL(taken = await_letter());
    loans_collect();
    PyObject *result = PyObject_CallFunction(taken->recipient, "(N)", news_in(taken));
    if (!result) PyErr_WriteUnraisable(taken->recipient);
    Py_XDECREF(result);
    letter_discard(taken);
    Py_RETURN_NONE;
}

PyMethodDef mail_functions[] = {
    {"notify", notify, METH_VARARGS, NULL},
    {"deliver", deliver, METH_NOARGS, NULL},
    {0},
};
