/* Runs a stdin program on each input of the file `batch`, if there is one.
 *
 * This runs before the program's initialisers, and forks. Each child returns and is the program,
 * at a tenth of the cost of a new job. The batch ends once a child leaves a file or a process. */

enum { codeexec_batch_bytes = 8 << 20, codeexec_output_bytes = 1 << 20 };
enum { codeexec_adopt_orphans = 36, codeexec_no_hang = 1 };

static long codeexec_read_file(const char *name, char *buffer, long room) {
    int file = codeexec_open(name, 0);
    long size = 0, got;
    if (file < 0) return -1;
    while ((got = codeexec_read(file, buffer + size, room - size)) > 0) size += got;
    codeexec_close(file);
    return size;
}

static void codeexec_move(int file, int to) {
    if (codeexec_dup2(file, to) < 0) codeexec_leave(1);
    codeexec_close(file);
}

static void codeexec_give_input(const char *input, long size) {
    int file = codeexec_creat(".input", 0600);
    if (codeexec_write(file, input, size) != size) codeexec_leave(1);
    codeexec_close(file);
    codeexec_move(codeexec_open(".input", 0), 0);
    codeexec_move(codeexec_creat(".output", 0600), 1);
}

/* In a child, so that programs still find a heap that has never been used. */
static int codeexec_count_files(void) {
    void *names;
    int child = codeexec_fork(), status = 0;
    if (child == 0) codeexec_leave(codeexec_scandir(".", &names, 0, 0));
    if (child < 0 || codeexec_waitpid(child, &status, 0) < 0) codeexec_leave(1);
    return status;
}

__attribute__((constructor(101))) static void codeexec_run_batch(void) {
    int file = codeexec_open("batch", 0);
    if (file < 0) return;
    codeexec_close(file);
#ifdef __linux__
    codeexec_prctl(codeexec_adopt_orphans, 1L);
#endif
    char *next = (char *)codeexec_malloc(codeexec_batch_bytes);
    char *output = (char *)codeexec_malloc(codeexec_output_bytes);
    if (!next || !output) codeexec_leave(1);
    char *end = next + codeexec_read_file("batch", next, codeexec_batch_bytes);
    codeexec_unlink("batch");
    codeexec_channel = codeexec_fdopen(codeexec_channel_fd, "w");
    codeexec_give_input("", 0);
    int files = codeexec_count_files();

    for (next += 2; next < end;) {
        long size = 0;
        for (; *next != '\n'; next++) size = 10 * size + (*next - '0');
        codeexec_give_input(next + 1, size);
        next += 1 + size;

        int child = codeexec_fork(), status = 0;
        if (child == 0) return;
        /* A job of its own must tell what a crash or a flood comes to. */
        if (child < 0 || codeexec_waitpid(child, &status, 0) < 0 || status) break;
        size = codeexec_read_file(".output", output, codeexec_output_bytes);
        if (size < 0 || size == codeexec_output_bytes) break;
        codeexec_begin("printed");
        codeexec_put(",");
        codeexec_put_text(output, size);
        codeexec_put(",true");
        codeexec_end();
        if (codeexec_count_files() != files || codeexec_waitpid(-1, 0, codeexec_no_hang) >= 0) break;
    }
    codeexec_leave(0);
}
