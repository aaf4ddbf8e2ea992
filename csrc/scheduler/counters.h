/* Where the time goes, while a profile is on.

   Each thread has a current account, which is charged when the thread switches to another. So a
   stage's time leaves out that of its inputs. */
#ifndef PL_COUNTERS_H
#define PL_COUNTERS_H

#include "base/platform.h"

/* A span of time in which one thread worked for one account. */
typedef struct {
    int64_t began, ended, thread, account;
} pl_stint;

typedef struct {
    pl_mutex lock; /* guards the rest */
    pl_stint *spans;
    int64_t count, room, limit;
} pl_timeline;

typedef struct pl_account {
    int64_t number;
    pl_timeline *timeline;
    struct pl_account *opening; /* for the time that its stage takes to open a file, or NULL */
    atomic_bool running;        /* a thread entered it more lately than any left */
    _Atomic int64_t wall, cpu, rows;
    _Atomic int64_t weighed_rows, weighed_bytes; /* a sample of the rows */
    _Atomic int64_t passes, length;              /* that were finished, and the rows of the last */
    _Atomic int64_t held, most_held;             /* bytes */
    _Atomic int64_t width, depth, chunk_rows;    /* as last tuned; 0 where there is no ring */
} pl_account;

/* A profile may set it while workers read it. */
typedef _Atomic(pl_account *) pl_account_slot;

static inline void pl_account_set_running(pl_account *account, bool running) {
    if (account) atomic_store_explicit(&account->running, running, memory_order_relaxed);
}

pl_account *pl_current_account(void);
/* Returns the account that was current. Either may be NULL. */
pl_account *pl_switch_account(pl_account *next);
/* The same for a thread with no account, whose time since its last switch belongs to `owner`. */
void pl_switch_account_from(pl_account *owner, pl_account *next);
/* The time of this thread's last switch, as near as it is known. */
int64_t pl_account_clock(void);
/* Switches to the `opening` account of the current one, if any. Returns that to switch back to. */
pl_account *pl_begin_opening(void);
/* Counts rows that a stage gave. True if they should be weighed too. */
bool pl_account_count(pl_account *account, int64_t rows);
void pl_account_weigh(pl_account *account, int64_t rows, int64_t bytes);
void pl_account_end_pass(pl_account *account, int64_t length);
void pl_account_hold(pl_account *account, int64_t more_bytes);

void pl_timeline_init(pl_timeline *timeline, int64_t limit);
void pl_timeline_destroy(pl_timeline *timeline);
/* Records no more. The caller frees the spans. */
pl_stint *pl_timeline_close(pl_timeline *timeline, int64_t *count);

#endif
