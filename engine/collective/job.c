#include "engine/collective/job.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "engine/base/util.h"

#define DEFAULT_TIMEOUT_SECONDS 300
#define DEFAULT_MASTER_PORT 29500
/* Derived ports lie below the kernel's ephemeral ones, and no number maps to itself. */
#define FIRST_DERIVED_PORT 20000
#define DERIVED_PORTS 9000
/* Slurm numbers the shells of sbatch and salloc from here up. */
#define FIRST_SPECIAL_STEP 0xfffffff0
#define BLANKS " \t\r\n"

typedef struct span {
    const char *text;
    int length;
} span;

/* Without the blanks around it. An empty value counts as unset. */
static span lookup(char *const *environment, const char *name) {
    size_t size = strlen(name);
    for (; environment && *environment; environment++) {
        if (strncmp(*environment, name, size) != 0 || (*environment)[size] != '=') continue;
        const char *text = *environment + size + 1;
        text += strspn(text, BLANKS);
        int length = (int)strnlen(text, INT_MAX);
        while (length && strchr(BLANKS, text[length - 1])) length--;
        return (span){text, length};
    }
    return (span){"", 0};
}

/* -1 unless it is a number of up to 18 digits. */
static int64_t to_number(span value) {
    int64_t number = 0;
    if (!value.length || value.length > 18) return -1;
    for (int i = 0; i < value.length; i++) {
        if (!isdigit((unsigned char)value.text[i])) return -1;
        number = 10 * number + (value.text[i] - '0');
    }
    return number;
}

/* Leaves `out` alone if the variable is unset. */
static weir_status read_number(char *const *environment, const char *name, int least, int most,
                               int *out) {
    span value = lookup(environment, name);
    if (!value.length) return WEIR_OK;
    int64_t number = to_number(value);
    if (number < least || number > most) {
        return fail(WEIR_INVALID_ARGUMENT, "%s is \"%.*s\", but must be a number from %d to %d",
                    name, MIN(value.length, 64), value.text, least, most);
    }
    *out = (int)number;
    return WEIR_OK;
}

typedef struct family {
    weir_launcher launcher;
    const char *rank, *size, *local_rank;
    const char *identity[2];
} family;

/* Launchers nest, so the innermost comes first. */
static const family families[] = {
    {WEIR_LAUNCHER_TORCHRUN,
     "RANK",
     "WORLD_SIZE",
     "LOCAL_RANK",
     {"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"}},
    {WEIR_LAUNCHER_MPIRUN,
     "OMPI_COMM_WORLD_RANK",
     "OMPI_COMM_WORLD_SIZE",
     "OMPI_COMM_WORLD_LOCAL_RANK",
     {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"}},
    {WEIR_LAUNCHER_SRUN,
     "SLURM_PROCID",
     "SLURM_NTASKS",
     "SLURM_LOCALID",
     {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
};

const char *launcher_name(weir_launcher launcher) {
    static const char *const names[] = {"no launcher", "torchrun", "mpirun", "srun"};
    return names[launcher];
}

static bool has_started_this(char *const *environment, const family *family) {
    if (!lookup(environment, family->rank).length || !lookup(environment, family->size).length) {
        return false;
    }
    if (family->launcher != WEIR_LAUNCHER_SRUN) return true;
    int64_t step = to_number(lookup(environment, "SLURM_STEP_ID"));
    return step >= 0 && step < FIRST_SPECIAL_STEP;
}

/* Such processes would each do the whole job, and write over each other's results. */
static weir_status refuse_unknown_launch(char *const *environment) {
    if (to_number(lookup(environment, "PMI_SIZE")) > 1) {
        return fail(WEIR_UNSUPPORTED, "PMI_SIZE shows a launcher that Weir does not know; use "
                                      "Open MPI's mpirun, torchrun or srun");
    }
    if (to_number(lookup(environment, "RANK")) > 0) {
        return fail(WEIR_INVALID_ARGUMENT, "RANK is set, but WORLD_SIZE is not");
    }
    return WEIR_OK;
}

weir_status job_read(char *const *environment, weir_job *out) {
    *out = (weir_job){sizeof *out, WEIR_LAUNCHER_NONE, .process_count = 1};
    for (const family *each = families; each < families + COUNT_OF(families); each++) {
        if (!has_started_this(environment, each)) continue;
        out->launcher = each->launcher;
        TRY(read_number(environment, each->size, 1, MAX_JOB_PROCESSES, &out->process_count));
        TRY(read_number(environment, each->rank, 0, out->process_count - 1, &out->process));
        return read_number(environment, each->local_rank, 0, out->process_count - 1,
                           &out->local_process);
    }
    return refuse_unknown_launch(environment);
}

weir_status weir_job_detect(weir_job *out) {
    if (!out) return fail_null_argument();
    weir_job job;
    TRY(job_read(environ, &job));
    return struct_export(out, &job, sizeof job, "weir_job");
}

static bool is_host_character(char character) {
    return isalnum((unsigned char)character) || (character && strchr("._-:%", character));
}

/* An IPv6 address may stand in brackets. */
static bool copy_host(span host, char *out) {
    if (host.length > 2 && host.text[0] == '[' && host.text[host.length - 1] == ']') {
        host = (span){host.text + 1, host.length - 2};
    }
    if (!host.length || host.length >= HOST_NAME_CAPACITY) return false;
    for (int i = 0; i < host.length; i++) {
        if (!is_host_character(host.text[i])) return false;
        out[i] = host.text[i];
    }
    out[host.length] = '\0';
    return true;
}

/* "rack[2-3]n[007,010],spare" begins with "rack2n007". */
static bool copy_first_node(span list, char *out) {
    const char *end = list.text + list.length;
    int length = 0;
    for (const char *at = list.text; at < end && *at != ','; at++) {
        span part = {at, 1};
        if (*at == '[') {
            part = (span){at + 1, (int)strspn(at + 1, "0123456789")};
            at += 1 + strspn(at + 1, "0123456789,-");
            if (*at != ']' || !part.length) return false;
        } else if (!is_host_character(*at)) {
            return false;
        }
        if (part.length >= HOST_NAME_CAPACITY - length) return false;
        memcpy(out + length, part.text, (size_t)part.length);
        length += part.length;
    }
    out[length] = '\0';
    return length > 0;
}

static weir_status refuse(const char *name, span value, const char *form) {
    if (!value.length) return fail(WEIR_INVALID_ARGUMENT, "%s is not set", name);
    return fail(WEIR_INVALID_ARGUMENT, "%s is \"%.*s\", but must be %s", name,
                MIN(value.length, 64), value.text, form);
}

static weir_status read_chosen(span chosen, meeting_point *out) {
    const char *colon = memrchr(chosen.text, ':', (size_t)chosen.length);
    int length = colon ? (int)(colon - chosen.text) : 0;
    int64_t port = colon ? to_number((span){colon + 1, chosen.length - length - 1}) : -1;
    if (port < 1 || port > UINT16_MAX || !copy_host((span){chosen.text, length}, out->host)) {
        return refuse("WEIR_RENDEZVOUS", chosen, "HOST:PORT");
    }
    out->port = (int)port;
    return WEIR_OK;
}

/* torchrun itself listens on MASTER_PORT, and the next port is often the next job's. */
static weir_status read_master(char *const *environment, meeting_point *out) {
    int port = DEFAULT_MASTER_PORT;
    TRY(read_number(environment, "MASTER_PORT", 1, UINT16_MAX, &port));
    out->port = FIRST_DERIVED_PORT + port % DERIVED_PORTS;
    span host = lookup(environment, "MASTER_ADDR");
    return copy_host(host, out->host) ? WEIR_OK : refuse("MASTER_ADDR", host, "a host");
}

static weir_status read_launchers_point(char *const *environment, const weir_job *job,
                                        meeting_point *out) {
    out->port = FIRST_DERIVED_PORT + (int)(out->run % DERIVED_PORTS);
    if (job->launcher == WEIR_LAUNCHER_SRUN) {
        span nodes = lookup(environment, "SLURM_STEP_NODELIST");
        return copy_first_node(nodes, out->host)
                   ? WEIR_OK
                   : refuse("SLURM_STEP_NODELIST", nodes, "a list like n[001,007-015]");
    }
    if (job->launcher == WEIR_LAUNCHER_TORCHRUN || lookup(environment, "MASTER_ADDR").length) {
        return read_master(environment, out);
    }
    if (to_number(lookup(environment, "OMPI_COMM_WORLD_LOCAL_SIZE")) != job->process_count) {
        return fail(WEIR_INVALID_ARGUMENT, "mpirun does not name the first process's host");
    }
    snprintf(out->host, sizeof out->host, "127.0.0.1");
    return WEIR_OK;
}

weir_status job_read_meeting_point(char *const *environment, const weir_job *job,
                                   meeting_point *out) {
    *out = (meeting_point){.run = HASH_START};
    for (const family *each = families; each < families + COUNT_OF(families); each++) {
        for (size_t i = 0; each->launcher == job->launcher && i < COUNT_OF(each->identity); i++) {
            span value = lookup(environment, each->identity[i]);
            out->run = hash_bytes(hash_bytes(out->run, value.text, (size_t)value.length), "/", 1);
        }
    }
    span chosen = lookup(environment, "WEIR_RENDEZVOUS");
    if (chosen.length) return read_chosen(chosen, out);
    if (read_launchers_point(environment, job, out) == WEIR_OK) return WEIR_OK;
    return fail(WEIR_INVALID_ARGUMENT,
                "%s. Give every process WEIR_RENDEZVOUS=HOST:PORT, with the first one's host",
                weir_last_error());
}

/* By hand, since strtod follows the locale. */
weir_status job_read_timeout(char *const *environment, double *seconds) {
    span value = lookup(environment, "WEIR_COLLECTIVE_TIMEOUT");
    double number = 0, scale = 0;
    bool valid = value.length < 64;
    for (int i = 0; valid && i < value.length; i++) {
        char next = value.text[i];
        valid = isdigit((unsigned char)next) || (next == '.' && scale == 0);
        if (next != '.') number = 10 * number + (next - '0');
        scale = next == '.' ? 1 : 10 * scale;
    }
    *seconds = !value.length ? DEFAULT_TIMEOUT_SECONDS : scale ? number / scale : number;
    if (valid && *seconds > 0) return WEIR_OK;
    return refuse("WEIR_COLLECTIVE_TIMEOUT", value, "a number of seconds above 0");
}
