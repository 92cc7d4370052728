/* Gives the pools' idle memory back to the system after a model has gone. A release only queues
 * its frees, and a busy engine is never idle, so a thread trims a little later. */
#ifndef WEIR_API_SERVER_REPOSITORY_TRIMMER_H
#define WEIR_API_SERVER_REPOSITORY_TRIMMER_H

#include <weir/engine.h>

typedef struct trimmer trimmer;

weir_status trimmer_start(weir_engine *engine, trimmer **out);

/* Never waits. Any thread. */
void trimmer_request(trimmer *trimmer);

/* Takes NULL. */
void trimmer_stop(trimmer *trimmer);

#endif
