/* The ranks of a communicator share a sparse file, whose name goes once all have opened it. It
 * begins with a `meeting`. Then each rank has two slots for what it sends: it cannot get two
 * collectives ahead of a rank that is still reading. A living rank locks the byte of its number. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/simgpu/nccl/rank.h"

#define SLOT_BYTES ((off_t)1 << 32)

typedef struct path {
    char text[64];
} path;

static path path_of(const rank *self) {
    path made;
    snprintf(made.text, sizeof made.text, P_tmpdir "/simgpu-nccl-%016" PRIx64, self->clique);
    return made;
}

static struct flock byte_of(int index, short type) {
    return (struct flock){.l_type = type, .l_whence = SEEK_SET, .l_start = index, .l_len = 1};
}

static ncclResult_t take_seat(rank *self) {
    int count = 0, nobody = 0;
    if (!atomic_compare_exchange_strong(&self->meeting->rank_count, &count, self->count) &&
        count != self->count)
        return misuse("mismatched ranks: rank %d counts %d, but another counts %d", self->index,
                      self->count, count);
    struct flock own = byte_of(self->index, F_WRLCK);
    if (fcntl(self->file, F_OFD_SETLK, &own) != 0 ||
        !atomic_compare_exchange_strong(&self->meeting->seats[self->index].process, &nobody,
                                        getpid()))
        return misuse("mismatched ranks: rank %d has joined twice", self->index);
    return ncclSuccess;
}

ncclResult_t meeting_open(rank *self) {
    self->file = open(path_of(self).text, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    void *mapped = MAP_FAILED;
    /* One byte past the meeting, since ftruncate could undo another rank's writes. */
    if (self->file >= 0 && pwrite(self->file, "", 1, sizeof(meeting)) == 1)
        mapped = mmap(NULL, sizeof(meeting), PROT_READ | PROT_WRITE, MAP_SHARED, self->file, 0);
    self->meeting = mapped == MAP_FAILED ? NULL : mapped;
    ncclResult_t result =
        self->meeting ? take_seat(self)
                      : refuse(ncclSystemError, "%s: %s", path_of(self).text, strerror(errno));
    if (result != ncclSuccess) meeting_close(self);
    return result;
}

void meeting_leave(const rank *self) {
    struct flock own = byte_of(self->index, F_UNLCK);
    fcntl(self->file, F_OFD_SETLK, &own);
    unlink(path_of(self).text);
}

void meeting_close(const rank *self) {
    if (self->meeting) munmap(self->meeting, sizeof(meeting));
    if (self->file >= 0) close(self->file);
}

bool meeting_is_complete(const rank *self) {
    for (int i = 0; i < self->count; i++)
        if (!self->meeting->seats[i].process) return false;
    unlink(path_of(self).text);
    return true;
}

bool meeting_has_lost(const rank *self, int other) {
    struct flock theirs = byte_of(other, F_WRLCK);
    return self->meeting->seats[other].process != getpid() &&
           fcntl(self->file, F_OFD_GETLK, &theirs) == 0 && theirs.l_type == F_UNLCK;
}

static off_t slot_of(int index, uint64_t number) {
    return SLOT_BYTES * (1 + 2 * (off_t)index + (off_t)(number % 2));
}

void meeting_write(const rank *self, uint64_t number, const void *bytes, size_t size) {
    if (pwrite(self->file, bytes, size, slot_of(self->index, number)) != (ssize_t)size)
        simgpu_report("not simulated: %zu bytes of a collective do not fit in " P_tmpdir, size);
}

void meeting_read(const rank *self, int from, uint64_t number, size_t offset, void *bytes,
                  size_t size) {
    if (pread(self->file, bytes, size, slot_of(from, number) + (off_t)offset) != (ssize_t)size)
        memset(bytes, POISON, size);
}
