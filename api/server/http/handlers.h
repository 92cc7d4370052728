/* What each route does. */
#ifndef WEIR_API_SERVER_HTTP_HANDLERS_H
#define WEIR_API_SERVER_HTTP_HANDLERS_H

#include "api/server/http/exchange.h"

void handle_infer(exchange *exchange);

void handle_live(exchange *exchange);
void handle_ready(exchange *exchange);
void handle_model_ready(exchange *exchange);
void handle_server_metadata(exchange *exchange);
void handle_model_metadata(exchange *exchange);
void handle_config(exchange *exchange);
void handle_statistics(exchange *exchange);
void handle_metrics(exchange *exchange);
void handle_index(exchange *exchange);
void handle_load(exchange *exchange);
void handle_unload(exchange *exchange);

/* Sets the exchange's `model` to the one that its path names. */
bool acquire_model(exchange *exchange);

#endif
