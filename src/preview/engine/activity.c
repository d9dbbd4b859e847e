#include "preview/engine/activity.h"

#include <dirent.h>
#include <unistd.h>

#include "base/duration.h"
#include "base/file.h"
#include "base/text.h"

static bool read_file(const char *proc, const char *process, const char *name, struct buf *ret)
{
    AUTO_FREE char *path = format("%s/%s/%s", proc, process, name);
    return file_read(path, MIB, ret, &(struct error){ 0 }) == 0;
}

/* Reads a counter from a file such as net/snmp, where a line of names precedes a line of values. */
static int64_t table_counter(struct span text, const char *section, const char *counter)
{
    struct span names, values, name, value;
    int64_t number = 0;
    while (span_split(&text, '\n', &names) && span_split(&text, '\n', &values)) {
        if (!span_split(&names, ' ', &name) || !span_split(&values, ' ', &value) ||
            !span_is(name, section))
            continue;
        while (span_split(&names, ' ', &name) && span_split(&values, ' ', &value))
            if (span_is(name, counter))
                parse_integer(value, &number);
    }
    return number;
}

/* Reads a counter from net/snmp6, where each line has one name and its value. */
static int64_t line_counter(const char *text, const char *counter)
{
    const char *at = strstr(text, counter);
    return at ? strtoll(at + strlen(counter), NULL, 10) : 0;
}

/* Returns the sum of utime, stime, cutime and cstime in the text of /proc/PID/stat. */
static int64_t cpu_ticks(const char *stat)
{
    enum { FIRST = 12, LAST = 15 }; /* counted from the ")" that ends the process's name */
    int64_t sum = 0, ticks;
    struct span rest = span_of(strrchr(stat, ')')), field;
    for (int i = 0; i <= LAST && span_split(&rest, ' ', &field); i++)
        if (i >= FIRST && parse_integer(field, &ticks))
            sum += ticks;
    return sum;
}

static int64_t cpu_time(const char *proc)
{
    AUTO_BUF struct buf stat = { 0 };
    AUTO_FREE char *self_link = format("%s/self", proc);
    char self[32] = "";
    int64_t ticks = 0, pid;
    if (readlink(self_link, self, sizeof self - 1) < 0)
        *self = '\0'; /* The calling process is outside that PID namespace. */
    DIR *folder = opendir(proc);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (parse_integer(span_of(entry->d_name), &pid) && !same(entry->d_name, self) &&
            read_file(proc, entry->d_name, "stat", &stat))
            ticks += cpu_ticks(buf_text(&stat));
    if (folder)
        closedir(folder);
    return ticks * SECOND / sysconf(_SC_CLK_TCK);
}

bool activity_read(const char *proc, struct activity_sample *ret)
{
    AUTO_BUF struct buf snmp = { 0 }, netstat = { 0 }, snmp6 = { 0 };
    if (!read_file(proc, "1", "net/snmp", &snmp) || !read_file(proc, "1", "net/netstat", &netstat))
        return false;
    read_file(proc, "1", "net/snmp6", &snmp6); /* It is missing if IPv6 is turned off. */
    /* A network that rejects packets raises the first two counters, and one that drops them the
     * third. No datagram, such as a DNS query, is ever delivered. */
    ret->blocked = table_counter(buf_span(&snmp), "Ip:", "OutNoRoutes") +
                   table_counter(buf_span(&snmp), "Tcp:", "AttemptFails") +
                   table_counter(buf_span(&netstat), "TcpExt:", "TCPSynRetrans") +
                   table_counter(buf_span(&snmp), "Udp:", "OutDatagrams") +
                   line_counter(buf_text(&snmp6), "Ip6OutNoRoutes") +
                   line_counter(buf_text(&snmp6), "Udp6OutDatagrams");
    ret->cpu_ms = cpu_time(proc);
    return true;
}
