/* Reports to the caller, in the records that judging/records.py reads, and in notes with no key
 * that drivers/c.py reads. For C and C++.
 *
 * This stands before the sample, out of reach of its macros. It includes no header, whose names
 * could clash with the sample's, and the prefix of its own names is replaced for each sample. */

#define codeexec_quoted(text) #text
#define codeexec_symbol(prefix, name) __asm__(codeexec_quoted(prefix) name)
#define codeexec_from_libc(name) codeexec_symbol(__USER_LABEL_PREFIX__, name)

#ifdef __cplusplus
extern "C" {
#endif
void *codeexec_fdopen(int, const char *) codeexec_from_libc("fdopen");
int codeexec_fprintf(void *, const char *, ...) codeexec_from_libc("fprintf");
int codeexec_fflush(void *) codeexec_from_libc("fflush");
void codeexec_leave(int) codeexec_from_libc("_Exit");
void codeexec_leave_tidily(int) codeexec_from_libc("exit");
int codeexec_at_exit(void (*)(void *), void *, void *) codeexec_from_libc("__cxa_atexit");
void *codeexec_malloc(unsigned long) codeexec_from_libc("malloc");
int codeexec_open(const char *, int, ...) codeexec_from_libc("open");
int codeexec_creat(const char *, unsigned) codeexec_from_libc("creat");
long codeexec_read(int, void *, unsigned long) codeexec_from_libc("read");
long codeexec_write(int, const void *, unsigned long) codeexec_from_libc("write");
int codeexec_dup2(int, int) codeexec_from_libc("dup2");
int codeexec_close(int) codeexec_from_libc("close");
int codeexec_fork(void) codeexec_from_libc("fork");
int codeexec_waitpid(int, int *, int) codeexec_from_libc("waitpid");
int codeexec_unlink(const char *) codeexec_from_libc("unlink");
int codeexec_scandir(const char *, void *, void *, void *) codeexec_from_libc("scandir");
int codeexec_prctl(int, ...) codeexec_from_libc("prctl");
int codeexec_raise(int) codeexec_from_libc("raise");
#ifdef __cplusplus
}
#endif

static const char codeexec_key[] =
#include "key"
    ;
static void *codeexec_channel;
enum { codeexec_channel_fd = 3 };

#define codeexec_put(...) codeexec_fprintf(codeexec_channel, __VA_ARGS__)

static inline void codeexec_begin(const char *kind) {
    codeexec_put("\n%s[\"%s\"", codeexec_key, kind);
}

static inline void codeexec_note(const char *note, const char *about) {
    codeexec_put("\n%s %s\n", note, about);
    codeexec_fflush(0);
}

static inline void codeexec_end(void) {
    codeexec_put("]\n");
    codeexec_fflush(0);
}

static inline void codeexec_put_text(const char *text, unsigned long size) {
    const char *plain = text, *end = text + size;
    codeexec_put("\"");
    for (; text < end; text++) {
        unsigned char byte = (unsigned char)*text;
        if (byte >= ' ' && byte != '"' && byte != '\\') continue;
        codeexec_put("%.*s\\u%04x", (int)(text - plain), plain, byte);
        plain = text + 1;
    }
    codeexec_put("%.*s\"", (int)(end - plain), plain);
}

static inline void codeexec_put_string(const char *text) {
    if (text) codeexec_put_text(text, __builtin_strlen(text));
    else codeexec_put("null");
}
