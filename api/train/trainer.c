/* Making and releasing a trainer. */
#include "api/train/trainer.h"

#include <stdlib.h>

#include "api/model/ports.h"
#include "api/train/batch.h"
#include "api/train/options.h"
#include "graph/custom.h"
#include "graph/passes/passes.h"

static void drop_owner(weir_trainer *trainer) {
    if (atomic_fetch_sub(&trainer->owners, 1) > 1) return;
    trainable_destroy(trainer->model);
    region_free(&trainer->memory);
    free(trainer);
}

/* Custom nodes outlast the instances that the replicas made of them. */
static void end_replica(weir_trainer *trainer) {
    if (atomic_fetch_sub(&trainer->living, 1) > 1) return;
    pending_batches_destroy(trainer);
    weir_var_release(trainer->health);
    weir_var_release(trainer->saving);
    for (int i = 0; i < MAX_PENDING_SAVES; i++) weir_var_release(trainer->save_turns[i]);
    weir_communicator_release(trainer->info.communicator);
    if (trainer->model) {
        graph_destroy_custom_nodes(trainer->model->training.graph);
        graph_destroy_custom_nodes(trainer->model->evaluation.graph);
    }
    drop_owner(trainer);
}

static void destroy_on_device(void *user) {
    replica *own = user;
    replica_destroy(own);
    end_replica(own->trainer);
}

void trainer_retain(weir_trainer *trainer) {
    trainer->users++;
}

void trainer_drop(weir_trainer *trainer) {
    if (atomic_fetch_sub(&trainer->users, 1) > 1) return;
    for (int i = 0; i < trainer->replica_count; i++)
        resource_release(trainer->replicas[i].resource);
    drop_owner(trainer);
}

void weir_trainer_release(weir_trainer *trainer) {
    if (trainer && !engine_is_inherited(trainer->engine)) trainer_drop(trainer);
}

/* The engine walks its resources in the order they were made, and has passed the others by then. */
static void release_with_last_replica(void *user) {
    const replica *own = user;
    weir_trainer *trainer = own->trainer;
    if (own == &trainer->replicas[trainer->replica_count - 1]) weir_trainer_release(trainer);
}

static const resource_type replica_type = {destroy_on_device, release_with_last_replica};

static weir_status find_communicator(weir_trainer *trainer, const weir_trainer_options *options) {
    if (options->communicator) {
        trainer->info.communicator = weir_communicator_retain(options->communicator);
        return WEIR_OK;
    }
    if (options->device_count < 2) return WEIR_OK;
    weir_communicator_options local = {sizeof local, options->devices,
                                       .device_count = options->device_count};
    return weir_communicator_create(trainer->engine, &local, &trainer->info.communicator);
}

static weir_status add_replicas(weir_trainer *trainer, const weir_trainer_options *options) {
    static const weir_device cpu = {WEIR_CPU, 0};
    TRY(find_communicator(trainer, options));
    const weir_communicator_info *ranks = weir_communicator_get_info(trainer->info.communicator);
    const weir_device *devices = ranks                   ? ranks->devices
                                 : options->device_count ? options->devices
                                                         : &cpu;
    size_t count = ranks ? ranks->device_count : 1;
    trainer->replicas = REGION_NEW(&trainer->memory, replica, count);
    if (!trainer->replicas) return fail_no_memory();
    for (size_t i = 0; i < count; i++) {
        replica *added = &trainer->replicas[i];
        *added = (replica){trainer, .device = devices[i]};
        list_init(&added->plans);
        TRY(engine_open_device(trainer->engine, added->device));
        TRY(resource_create(trainer->engine, added->device, &replica_type, added,
                            &added->resource));
        trainer->living++;
        trainer->replica_count++;
    }
    return WEIR_OK;
}

static weir_status adopt_model(weir_trainer *trainer, const weir_trainer_options *options) {
    trainable *model = trainer->model;
    TRY(graph_recognize(model->training.graph));
    TRY(graph_recognize(model->evaluation.graph));
    TRY(ports_describe_only(model->evaluation.graph, &trainer->ports));
    trainer->ports.input_count = (size_t)model->input_count;
    if (!trainer->ports.output_count) return fail(WEIR_INVALID_ARGUMENT, "it has no output");
    size_t output = 0;
    if (options->output) TRY(ports_find_output(&trainer->ports, options->output, 0, &output));
    trainer->output = (int)output;
    TRY(weight_layout_create(&trainer->memory, model, trainer->output, options,
                             trainer->info.communicator != NULL, &trainer->layout));
    trainer->info = (weir_trainer_info){
        .input_count = trainer->ports.input_count,
        .inputs = trainer->ports.inputs,
        .output = trainer->ports.outputs[output],
        .weight_count = (size_t)trainer->layout.weight_count,
        .weights = trainer->layout.weights,
        .loss = options->loss,
        .communicator = trainer->info.communicator,
    };
    return WEIR_OK;
}

static weir_status allocate(weir_trainer *trainer) {
    TRY(weir_var_create(trainer->engine, &trainer->health));
    TRY(scratch_var_create(trainer->engine, NULL, &trainer->saving));
    TRY(pending_batches_create(trainer));
    for (int i = 0; i < trainer->replica_count; i++) TRY(replica_allocate(&trainer->replicas[i]));
    for (int i = 0; i < trainer->model->weight_count; i++) {
        free(trainer->model->weights[i].initial);
        trainer->model->weights[i].initial = NULL;
        trainer->layout.places[i].initial = NULL;
    }
    return WEIR_OK;
}

static weir_status build(weir_trainer *trainer, const weir_trainer_options *options,
                         const char *label, trainable_source load, void *user) {
    TRY(add_replicas(trainer, options));
    weir_status status =
        load(user, &(frozen_names){options->frozen, options->frozen_count}, &trainer->model);
    if (status == WEIR_OK) status = adopt_model(trainer, options);
    if (status != WEIR_OK) return fail_within(status, "%s", label);
    TRY(allocate(trainer));
    return trainer_join_ranks(trainer);
}

static weir_status create(weir_engine *engine, const weir_trainer_options *given, const char *label,
                          trainable_source load, void *user, weir_trainer **out) {
    TRY(engine_refuse_in_task(engine, "making a trainer"));
    weir_trainer_options options;
    TRY(trainer_options_resolve(given, &options));
    weir_trainer *trainer = malloc(sizeof *trainer);
    if (!trainer) return fail_no_memory();
    *trainer = (weir_trainer){engine, .options = options, .users = 1, .owners = 2};
    trainer->options.devices = NULL;
    trainer->options.output = NULL;
    trainer->options.frozen = trainer->options.undecayed = NULL;

    weir_status status = build(trainer, &options, label, load, user);
    if (status == WEIR_OK) {
        *out = trainer;
    } else if (trainer->replica_count) {
        trainer_drop(trainer);
    } else {
        weir_communicator_release(trainer->info.communicator);
        region_free(&trainer->memory);
        free(trainer);
    }
    return status;
}

weir_status trainer_create(weir_engine *engine, const weir_trainer_options *options,
                           const char *label, trainable_source load, void *user,
                           weir_trainer **out) {
    TRY(engine_enter(engine));
    weir_status status = create(engine, options, label, load, user, out);
    engine_leave(engine);
    return status;
}

const weir_trainer_info *weir_trainer_get_info(const weir_trainer *trainer) {
    return trainer ? &trainer->info : NULL;
}
