/* Text files, line by line. */
#ifndef PL_TEXT_H
#define PL_TEXT_H

#include "formats/reader.h"

/* With `decodes`, a file that has a byte-order mark or looks like UTF-16 is PL_UNSUPPORTED. */
pl_framing pl_line_framing(int64_t longest, bool decodes);

bool pl_is_utf8(const char *text, size_t size);
/* Whether a file that starts so must be decoded before its line ends can be found. */
bool pl_needs_decoding(const char *start, size_t size);
/* A carriage return if the start of the file has those and no line feed. */
char pl_newline_of(const char *start, size_t size);

#endif
