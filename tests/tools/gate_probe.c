/* Drives baton/gate.h from standard input, a command a line, and answers each with a line.
 *
 *     begin KEY | done KEY | retry KEY | forget KEY
 *     storm THREADS ROUNDS    prints "work START END" for each piece, in seconds since 1970
 *
 * Its arguments are the gate's options. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <baton/gate.h>

#define MAX_THREADS 64

struct worker {
    pthread_t thread;
    struct baton_gate *gate;
    long number, rounds;
};

static double wall(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void pass_time(long ms)
{
    nanosleep(&(struct timespec){ .tv_nsec = ms * 1000000 }, NULL);
}

/* Threads share keys, and rest now and then for about the quiet period, so the gate keeps moving.
 */
static void *work(void *arg)
{
    const struct worker *worker = arg;
    for (long round = 0; round < worker->rounds; round++) {
        char key[32], error[BATON_ERROR_SIZE];
        snprintf(key, sizeof key, "key-%ld", (worker->number + round) % 5);
        if (baton_gate_begin(worker->gate, key, error) < 0) {
            printf("error: %s\n", error);
            continue;
        }
        double start = wall();
        pass_time(worker->number % 7);
        printf("work %f %f\n", start, wall());
        baton_gate_end(worker->gate, key, BATON_GATE_DONE);
        pass_time(round % 3 ? 0 : round * 23 % 400);
    }
    return NULL;
}

static void storm(struct baton_gate *gate, char *arguments)
{
    struct worker workers[MAX_THREADS];
    long count = strtol(arguments, &arguments, 10) % MAX_THREADS,
         rounds = strtol(arguments, NULL, 10);
    for (long i = 0; i < count; i++) {
        workers[i] = (struct worker){ .gate = gate, .number = i, .rounds = rounds };
        if (pthread_create(&workers[i].thread, NULL, work, &workers[i]))
            abort();
    }
    for (long i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
}

int main(int argc, char **argv)
{
    char line[256], error[BATON_ERROR_SIZE];
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct baton_gate *gate =
        baton_gate_open(argc > 1 ? (const char *const *)argv + 1 : NULL, error);
    if (!gate) {
        printf("error: %s\n", error);
        return 1;
    }
    while (fgets(line, sizeof line, stdin)) {
        char *rest = NULL;
        const char *command = strtok_r(line, " ", &rest);
        rest[strcspn(rest, "\n")] = '\0';
        if (!strcmp(command, "begin") && baton_gate_begin(gate, rest, error) < 0) {
            printf("error: %s\n", error);
            continue;
        }
        if (!strcmp(command, "done") || !strcmp(command, "retry"))
            baton_gate_end(gate, rest, *command == 'd' ? BATON_GATE_DONE : BATON_GATE_RETRY);
        else if (!strcmp(command, "forget"))
            baton_gate_forget(gate, rest);
        else if (!strcmp(command, "storm"))
            storm(gate, rest);
        puts("ok");
    }
    baton_gate_close(gate);
    return 0;
}
