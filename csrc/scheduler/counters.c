#include "scheduler/counters.h"

#include <stdlib.h>

/* A thread earns one reading of the clock in this long, which keeps their cost under 1%. With none
   left it samples: all the time up to the coarse clock's next tick goes to the account then. */
#define TIME_PER_READING (10 * PL_MICROSECOND)
/* The CPU clock is a system call, so shorter spans are taken to compute throughout. */
#define WORTH_THE_CPU_CLOCK (100 * PL_MICROSECOND)
#define SHORTEST_SPAN (5 * PL_MICROSECOND)
enum { MOST_READINGS_SAVED = 8192, ROWS_ALWAYS_WEIGHED = 4096, WEIGH_EVERY = 13 };

typedef struct {
    pl_account *current;
    int64_t clock, cpu_clock; /* up to which time has been charged */
    int64_t allowance;        /* for readings, in nanoseconds */
    int64_t tick, chunks;
    int64_t thread;
} thread_books;

static _Thread_local thread_books books;
static _Atomic int64_t threads_seen;

static void add_span(pl_timeline *timeline, pl_stint span) {
    pl_lock(&timeline->lock);
    if (timeline->count == timeline->room && timeline->room < timeline->limit) {
        int64_t room = PL_MIN(timeline->limit, 2 * timeline->room + 1024);
        pl_stint *grown = realloc(timeline->spans, (size_t)room * sizeof span);
        if (grown) timeline->spans = grown, timeline->room = room;
    }
    if (timeline->count < timeline->room) timeline->spans[timeline->count++] = span;
    pl_unlock(&timeline->lock);
}

static void settle(thread_books *own, pl_account *account) {
    if (own->allowance < 0 && pl_now_coarsely() == own->tick) return;
    int64_t now = pl_now(), wall = now - own->clock, cpu = wall;
    if (wall >= WORTH_THE_CPU_CLOCK) {
        int64_t cpu_clock = pl_thread_cpu();
        cpu = PL_MAX(0, PL_MIN(wall, cpu_clock - own->cpu_clock));
        own->cpu_clock = cpu_clock;
    } else {
        own->cpu_clock += wall;
    }
    if (!own->thread) {
        own->thread = ++threads_seen;
    } else if (account) {
        account->wall += wall;
        account->cpu += cpu;
        if (wall >= SHORTEST_SPAN)
            add_span(account->timeline, (pl_stint){own->clock, now, own->thread, account->number});
    }
    own->clock = now;
    own->allowance =
        PL_MIN(own->allowance + wall, MOST_READINGS_SAVED * TIME_PER_READING) - TIME_PER_READING;
    if (own->allowance < 0) own->tick = pl_now_coarsely();
}

static void switch_between(thread_books *own, pl_account *last, pl_account *next) {
    settle(own, last);
    pl_account_set_running(last, false);
    pl_account_set_running(next, true);
    own->current = next;
}

pl_account *pl_current_account(void) { return books.current; }

pl_account *pl_switch_account(pl_account *next) {
    thread_books *own = &books;
    pl_account *last = own->current;
    switch_between(own, last, next);
    return last;
}

void pl_switch_account_from(pl_account *owner, pl_account *next) {
    switch_between(&books, owner, next);
}

int64_t pl_account_clock(void) { return books.clock; }

pl_account *pl_begin_opening(void) {
    pl_account *account = books.current;
    return account && account->opening ? pl_switch_account(account->opening) : NULL;
}

bool pl_account_count(pl_account *account, int64_t rows) {
    account->rows += rows;
    return account->weighed_rows < ROWS_ALWAYS_WEIGHED || ++books.chunks % WEIGH_EVERY == 0;
}

void pl_account_weigh(pl_account *account, int64_t rows, int64_t bytes) {
    account->weighed_rows += rows;
    account->weighed_bytes += bytes;
}

void pl_account_end_pass(pl_account *account, int64_t length) {
    account->passes++;
    account->length = length;
}

void pl_account_hold(pl_account *account, int64_t more_bytes) {
    int64_t held = account->held += more_bytes, most = account->most_held;
    while (held > most && !atomic_compare_exchange_weak(&account->most_held, &most, held)) continue;
}

void pl_timeline_init(pl_timeline *timeline, int64_t limit) {
    *timeline = (pl_timeline){.limit = limit};
    pl_mutex_init(&timeline->lock);
}

void pl_timeline_destroy(pl_timeline *timeline) {
    free(timeline->spans);
    pl_mutex_destroy(&timeline->lock);
}

pl_stint *pl_timeline_close(pl_timeline *timeline, int64_t *count) {
    pl_lock(&timeline->lock);
    pl_stint *spans = timeline->spans;
    *count = timeline->count;
    timeline->spans = NULL;
    timeline->count = timeline->room = timeline->limit = 0;
    pl_unlock(&timeline->lock);
    return spans;
}
