#include "engine/resource.h"

#include <stdlib.h>

#include "engine/device/name.h"
#include "engine/devices.h"
#include "engine/exit.h"
#include "engine/intake.h"
#include "engine/lifecycle.h"
#include "engine/scheduler.h"

struct resource {
    weir_engine *engine;
    list link;
    task *destroyer; /* Made in advance, so that a release cannot fail. NULL once queued. */
    const attachment_key *key; /* NULL for a caller's handle, which has the next two. */
    const resource_type *type;
    void *user;
    bool is_communicator;
};

typedef struct attachment {
    resource resource;
    max_align_t state[];
} attachment;

static void queue_destroyer(resource *resource) {
    task *destroyer = resource->destroyer;
    resource->destroyer = NULL;
    list_remove(&resource->link);
    if (destroyer) task_commit(resource->engine, destroyer);
}

/* With the lock. */
static bool prepare_destroyer(weir_engine *engine, weir_device device, void (*destroy)(void *user),
                              void *user, resource *resource) {
    exit_expect_vendors();
    if (!engine_reserve(engine, 1, 0)) return false;
    task *destroyer = task_create(device_find(engine, device), TASK_FREE, WEIR_LANE_COMPUTE);
    destroyer->free = destroy;
    destroyer->user = user;
    *resource = (struct resource){.engine = engine, .destroyer = destroyer};
    return true;
}

static weir_status create(weir_engine *engine, weir_device device, const resource_type *type,
                          void *user, bool is_communicator, resource **out) {
    resource *created = malloc(sizeof *created);
    if (!created) return fail_no_memory();
    engine_lock(engine);
    bool prepared = prepare_destroyer(engine, device, type->destroy, user, created);
    if (prepared) {
        created->type = type;
        created->user = user;
        created->is_communicator = is_communicator;
        if (is_communicator) created->destroyer->lane = WEIR_LANE_BLOCKING;
        list_append(&engine->resources, &created->link);
        engine->references++;
        engine->handles++;
        *out = created;
    }
    engine_unlock(engine);
    if (prepared) return WEIR_OK;
    free(created);
    return fail_no_memory();
}

weir_status resource_create(weir_engine *engine, weir_device device, const resource_type *type,
                            void *user, resource **out) {
    return create(engine, device, type, user, false, out);
}

weir_status resource_create_for_communicator(weir_engine *engine, const resource_type *type,
                                             void *user, resource **out) {
    return create(engine, engine->cpu->id, type, user, true, out);
}

static void destroy_attachment(void *user) {
    attachment *attached = user;
    attached->resource.key->destroy(attached->state);
    free(attached);
}

/* With the lock. Attachments lie at the front of the list. */
static attachment *find_or_attach(weir_engine *engine, weir_device device,
                                  const attachment_key *key) {
    LIST_FOR_EACH (link, &engine->resources) {
        resource *each = CONTAINER_OF(link, resource, link);
        if (!each->key) break;
        if (each->key == key && same_device(each->destroyer->device->id, device)) {
            return CONTAINER_OF(each, attachment, resource);
        }
    }
    attachment *added = malloc(sizeof *added + key->size);
    if (!added || !prepare_destroyer(engine, device, destroy_attachment, added, &added->resource)) {
        free(added);
        return NULL;
    }
    added->resource.key = key;
    key->start(added->state);
    list_insert_after(&engine->resources, &added->resource.link);
    return added;
}

weir_status engine_attachment(weir_engine *engine, weir_device device, const attachment_key *key,
                              void **out) {
    engine_lock(engine);
    attachment *found = find_or_attach(engine, device, key);
    engine_unlock(engine);
    if (!found) return fail_no_memory();
    *out = found->state;
    return WEIR_OK;
}

void resource_release(resource *resource) {
    weir_engine *engine = resource->engine;
    engine_lock(engine);
    queue_destroyer(resource);
    free(resource);
    engine->handles--;
    engine->references--;
    engine_unlock_or_free(engine);
}

void attachments_destroy_all(weir_engine *engine) {
    LIST_FOR_EACH (link, &engine->resources) {
        resource *each = CONTAINER_OF(link, resource, link);
        if (each->key) queue_destroyer(each);
    }
}

static void destroy_all(weir_engine *engine, bool communicators) {
    LIST_FOR_EACH (link, &engine->resources) {
        resource *each = CONTAINER_OF(link, resource, link);
        if (each->is_communicator != communicators) continue;
        queue_destroyer(each);
        if (!each->key) list_append(&engine->detached, link);
    }
}

void resources_destroy_all(weir_engine *engine) {
    destroy_all(engine, false);
}

void communicators_destroy_all(weir_engine *engine) {
    destroy_all(engine, true);
}

void resources_release_detached(weir_engine *engine) {
    LIST_FOR_EACH (link, &engine->detached) {
        const resource *each = CONTAINER_OF(link, resource, link);
        each->type->release(each->user);
    }
}
