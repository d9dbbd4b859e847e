#include "runtime/metrics.h"

#include "base/scan.h"
#include "base/text.h"

void metric_head(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void metric_line(struct buf *out, const char *name, double value, ...)
{
    AUTO_BUF struct buf labels = { 0 };
    va_list arguments;
    va_start(arguments, value);
    for (const char *label; (label = va_arg(arguments, const char *));) {
        AUTO_BUF struct buf printable = { 0 };
        buf_add_printable(&printable, va_arg(arguments, const char *));
        buf_separate(&labels, ",");
        buf_printf(&labels, "%s=", label);
        buf_add_json_string(&labels, buf_span(&printable));
    }
    va_end(arguments);
    buf_printf(out, labels.size ? "%s{%s} %.15g\n" : "%s%s %.15g\n", name, buf_text(&labels),
               value);
}

void metric(struct buf *out, const char *name, const char *type, const char *help, double value)
{
    metric_head(out, name, type, help);
    metric_line(out, name, value, NULL);
}
