#include "formats/inflater.h"

#include <stdlib.h>

/* A block is large enough to get huge pages, and fills its mapping. */
enum { BLOCK_BYTES = (8 << 20) - 4096, STEP_BYTES = 512 << 10, SHARE_OF_BUDGET = 4 };

struct pl_inflater {
    pl_job job; /* first, so that a job pointer is an inflater pointer */
    pl_run *run;
    pl_source *source; /* read only by the thread that set `is_busy` */

    pl_mutex lock; /* guards the rest */
    pl_condition became_idle;
    bool is_busy, ended, failed;
    pl_buffer *head, *tail; /* linked by `next`; the size of each is what it holds so far */
    size_t used;            /* of the head */
    pl_error error;
};

static bool tail_has_room(const pl_inflater *self) {
    return self->head && self->tail->size < BLOCK_BYTES;
}

static bool has_work(pl_inflater *self) {
    pl_run *run = self->run;
    bool fits = run->bytes_ahead + BLOCK_BYTES <= run->budget.bytes / SHARE_OF_BUDGET;
    return !self->ended && !pl_run_is_cancelled(run) && (fits || tail_has_room(self));
}

/* Entered and left with the lock held. Returns the bytes read. */
static size_t inflate_into(pl_inflater *self, char *into, size_t size) {
    self->is_busy = true;
    pl_unlock(&self->lock);
    int64_t got = pl_source_read(self->source, into, size, &self->error);
    pl_lock(&self->lock);
    self->is_busy = false;
    self->ended = got <= 0;
    self->failed = got < 0;
    pl_wake_all(&self->became_idle);
    return (size_t)PL_MAX(got, 0);
}

static bool add_block(pl_inflater *self) {
    pl_buffer *block = pl_buffer_new(BLOCK_BYTES);
    if (!block) return false;
    block->size = 0;
    pl_run_charge(self->run, BLOCK_BYTES);
    *(self->head ? &self->tail->next : &self->head) = block;
    self->tail = block;
    return true;
}

/* One step at a time, so that the rings' jobs get their turns. */
static void inflate_a_step(pl_job *job) {
    pl_inflater *self = (pl_inflater *)job;
    pl_lock(&self->lock);
    if (!self->is_busy && has_work(self) && (tail_has_room(self) || add_block(self))) {
        pl_buffer *block = self->tail;
        size_t room = PL_MIN((size_t)STEP_BYTES, BLOCK_BYTES - block->size);
        block->size += inflate_into(self, block->data + block->size, room);
        pl_pool_submit(job);
    }
    pl_unlock(&self->lock);
}

static void drop_head(pl_inflater *self) {
    pl_buffer *block = self->head;
    self->head = block->next;
    self->used = 0;
    pl_run_charge(self->run, -BLOCK_BYTES);
    pl_release(block);
}

static bool has_unread(const pl_inflater *self) {
    return self->head && self->used < self->head->size;
}

static size_t copy_from_head(pl_inflater *self, char *into, size_t size) {
    const pl_buffer *block = self->head;
    size_t count = PL_MIN(size, block->size - self->used);
    pl_unlock(&self->lock); /* only the reader removes a block */
    memcpy(into, block->data + self->used, count);
    pl_lock(&self->lock);
    if ((self->used += count) == BLOCK_BYTES) drop_head(self);
    return count;
}

static int64_t read_bytes(void *inflater, void *into, size_t size, pl_error *error) {
    pl_inflater *self = inflater;
    size_t done = 0;
    pl_lock(&self->lock);
    while (done < size && (has_unread(self) || !self->ended)) {
        if (has_unread(self)) done += copy_from_head(self, (char *)into + done, size - done);
        else if (self->is_busy) pl_wait(&self->became_idle, &self->lock);
        else done += inflate_into(self, (char *)into + done, size - done);
    }
    bool failed = !done && size && self->failed;
    if (failed) *error = self->error;
    pl_unlock(&self->lock);
    return failed ? -1 : (int64_t)done;
}

pl_inflater *pl_inflater_open(pl_run *run, const char *path, size_t path_size,
                              pl_contents contents) {
    pl_inflater *self = malloc(sizeof *self);
    if (!self) return NULL;
    *self = (pl_inflater){.job = {.execute = inflate_a_step, .quota = &run->quota}, .run = run};
    self->source = pl_source_open(path, path_size, contents, &self->error);
    if (!self->source || !pl_source_is_compressed(self->source))
        return pl_source_close(self->source), free(self), NULL;
    pl_mutex_init(&self->lock);
    pl_condition_init(&self->became_idle);
    return self;
}

void pl_inflater_free(pl_inflater *self) {
    if (!self) return;
    pl_pool_join(&self->job);
    while (self->head) drop_head(self);
    pl_source_close(self->source);
    pl_condition_destroy(&self->became_idle);
    pl_mutex_destroy(&self->lock);
    free(self);
}

bool pl_inflater_resume(pl_inflater *self) {
    pl_lock(&self->lock);
    bool can_go_on = has_work(self);
    if (can_go_on && !self->is_busy) pl_pool_submit(&self->job);
    pl_unlock(&self->lock);
    return can_go_on;
}

pl_source *pl_inflater_replace(pl_inflater *self, pl_source *fresh, pl_error *error) {
    if (!fresh || !pl_source_is_same_file(self->source, fresh)) return fresh;
    pl_source_close(fresh);
    return pl_source_of_callbacks((pl_read_callbacks){.self = self, .read = read_bytes}, error);
}
