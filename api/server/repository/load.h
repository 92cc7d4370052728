/* Loading every version of one model that its configuration asks for. */
#ifndef WEIR_API_SERVER_REPOSITORY_LOAD_H
#define WEIR_API_SERVER_REPOSITORY_LOAD_H

#include "api/server/repository/registry.h"

/* Either all the versions serve afterwards, or nothing has changed. `override`, which may be NULL,
 * is JSON text that stands for config.pbtxt. With the repository's `control`. */
weir_status load_versions(repository *repository, model_entry *entry, const char *override,
                          json_t *warnings);

#endif
