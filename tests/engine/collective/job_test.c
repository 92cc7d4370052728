/* What launchers say in the environment. */
#include "engine/collective/job.h"
#include "tests/harness/test.h"

#define VARIABLES(...) ((char *const[]){__VA_ARGS__, NULL})
#define TORCHRUN "RANK=5", "WORLD_SIZE=8", "LOCAL_RANK=1"
#define MPIRUN "OMPI_COMM_WORLD_RANK=2", "OMPI_COMM_WORLD_SIZE=3", "OMPI_COMM_WORLD_LOCAL_RANK=2"
#define SLURM "SLURM_PROCID=3", "SLURM_NTASKS=4", "SLURM_LOCALID=0"
#define SRUN SLURM, "SLURM_STEP_ID=0"

static void check_job(char *const *environment, weir_launcher launcher, int process, int count,
                      int local) {
    weir_job job;
    CHECK_OK(job_read(environment, &job));
    CHECK_EQ(job.launcher, launcher);
    CHECK_EQ(job.process, process);
    CHECK_EQ(job.process_count, count);
    CHECK_EQ(job.local_process, local);
}

TEST(job, takes_every_value_from_the_innermost_launcher) {
    check_job(VARIABLES(SRUN, MPIRUN, TORCHRUN), WEIR_LAUNCHER_TORCHRUN, 5, 8, 1);
    check_job(VARIABLES(SRUN, MPIRUN, "LOCAL_RANK=1"), WEIR_LAUNCHER_MPIRUN, 2, 3, 2);
    check_job(VARIABLES(SRUN, "WORLD_SIZE=9", "RANK="), WEIR_LAUNCHER_SRUN, 3, 4, 0);
    check_job(VARIABLES("RANK= 1\r", "WORLD_SIZE=02 "), WEIR_LAUNCHER_TORCHRUN, 1, 2, 0);
}

TEST(job, a_slurm_shell_is_no_job) {
    check_job(VARIABLES(SLURM), WEIR_LAUNCHER_NONE, 0, 1, 0);
    check_job(VARIABLES(SLURM, "SLURM_STEP_ID=4294967290"), WEIR_LAUNCHER_NONE, 0, 1, 0);
}

TEST(job, refuses_what_cannot_be_right) {
    weir_job job;
    CHECK_FAILS(job_read(VARIABLES("RANK=2", "WORLD_SIZE=2"), &job), WEIR_INVALID_ARGUMENT,
                "RANK is \"2\", but must be a number from 0 to 1");
    CHECK_FAILS(job_read(VARIABLES("RANK=0", "WORLD_SIZE=two"), &job), WEIR_INVALID_ARGUMENT,
                "WORLD_SIZE is \"two\"");
    CHECK_FAILS(job_read(VARIABLES("RANK=1"), &job), WEIR_INVALID_ARGUMENT, "WORLD_SIZE is not");
    CHECK_FAILS(job_read(VARIABLES("PMI_SIZE=2"), &job), WEIR_UNSUPPORTED, "does not know");
}

static weir_status read_point(char *const *environment, meeting_point *point) {
    weir_job job;
    CHECK_OK(job_read(environment, &job));
    return job_read_meeting_point(environment, &job, point);
}

/* A `port` of 0 stands for any derived one. Returns the run. */
static uint64_t check_point(char *const *environment, const char *host, int port) {
    meeting_point point;
    CHECK_OK(read_point(environment, &point));
    CHECK_CONTAINS(point.host, host);
    CHECK_CONTAINS(host, point.host);
    CHECK(port ? point.port == port : point.port >= 20000 && point.port < 29000);
    return point.run;
}

TEST(job, meets_beside_the_launchers_own_port) {
    check_point(VARIABLES(TORCHRUN, "MASTER_ADDR=first"), "first", 22500);
    check_point(VARIABLES(TORCHRUN, "MASTER_ADDR=::1", "MASTER_PORT=29501"), "::1", 22501);
    check_point(VARIABLES(MPIRUN, "MASTER_ADDR=first"), "first", 22500);
    check_point(VARIABLES(MPIRUN, "OMPI_COMM_WORLD_LOCAL_SIZE=3"), "127.0.0.1", 0);
    check_point(VARIABLES(SRUN, "WEIR_RENDEZVOUS=[fe80::1%eth0]:77"), "fe80::1%eth0", 77);
}

TEST(job, finds_the_first_host_of_a_node_list) {
    check_point(VARIABLES(SRUN, "SLURM_STEP_NODELIST=n[001,007-015]"), "n001", 0);
    check_point(VARIABLES(SRUN, "SLURM_STEP_NODELIST=gpu-a,gpu-[2-3]"), "gpu-a", 0);
    check_point(VARIABLES(SRUN, "SLURM_STEP_NODELIST=r[2-3]n[07,10].ib,x", "MASTER_ADDR=other"),
                "r2n07.ib", 0);
}

TEST(job, tells_one_start_from_the_next) {
    uint64_t first = check_point(
        VARIABLES(TORCHRUN, "MASTER_ADDR=a", "TORCHELASTIC_RESTART_COUNT=0"), "a", 22500);
    CHECK(first != check_point(VARIABLES(TORCHRUN, "MASTER_ADDR=a", "TORCHELASTIC_RESTART_COUNT=1"),
                               "a", 22500));
    CHECK(first == check_point(VARIABLES("RANK=0", "WORLD_SIZE=8", "MASTER_ADDR=b",
                                         "TORCHELASTIC_RESTART_COUNT=0"),
                               "b", 22500));
}

TEST(job, says_how_to_name_a_meeting_point) {
    const struct {
        char *const *environment;
        const char *message;
    } cases[] = {
        {VARIABLES(TORCHRUN), "MASTER_ADDR is not set. Give every process WEIR_RENDEZVOUS"},
        {VARIABLES(TORCHRUN, "MASTER_ADDR=a", "MASTER_PORT=65536"), "from 1 to 65535"},
        {VARIABLES(MPIRUN, "OMPI_COMM_WORLD_LOCAL_SIZE=1"), "mpirun does not name"},
        {VARIABLES(SRUN, "SLURM_STEP_NODELIST=n[1-"), "a list like"},
        {VARIABLES(SRUN, "WEIR_RENDEZVOUS=host"), "must be HOST:PORT"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        meeting_point point;
        CHECK_FAILS(read_point(cases[i].environment, &point), WEIR_INVALID_ARGUMENT,
                    cases[i].message);
    }
}

TEST(job, reads_the_time_out) {
    double seconds;
    CHECK_OK(job_read_timeout(NULL, &seconds));
    CHECK_NEAR(seconds, 300, 0);
    CHECK_OK(job_read_timeout(VARIABLES("WEIR_COLLECTIVE_TIMEOUT= 12.25\r"), &seconds));
    CHECK_NEAR(seconds, 12.25, 0);
    char *const bad[] = {"WEIR_COLLECTIVE_TIMEOUT=0", "WEIR_COLLECTIVE_TIMEOUT=-1",
                         "WEIR_COLLECTIVE_TIMEOUT=5m", "WEIR_COLLECTIVE_TIMEOUT=1.2.3"};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        CHECK_FAILS(job_read_timeout(VARIABLES(bad[i]), &seconds), WEIR_INVALID_ARGUMENT,
                    "a number of seconds");
    }
}
