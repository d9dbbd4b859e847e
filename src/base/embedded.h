/* A file that CMakeLists.txt builds into the program. A table of such files ends with { 0 }. */
#ifndef BATON_BASE_EMBEDDED_H
#define BATON_BASE_EMBEDDED_H

struct embedded_file {
    const char *path; /* The path is relative to the folder that the table was built from. */
    const char *text;
};

#endif
