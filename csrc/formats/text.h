/* Text files, line by line. */
#ifndef PL_TEXT_H
#define PL_TEXT_H

#include "formats/reader.h"

/* With `decodes`, a file that has a byte-order mark or looks like UTF-16 is PL_UNSUPPORTED. */
pl_framing pl_line_framing(int64_t longest, bool decodes);

bool pl_is_utf8(const char *text, size_t size);
/* How many of the first bytes are ASCII. */
size_t pl_ascii_prefix(const char *text, size_t size);
/* True if a file with this start must be decoded before its line ends can be found. */
bool pl_needs_decoding(const char *start, size_t size);
/* Returns CR if the start of the file has carriage returns and no line feed; otherwise LF. */
char pl_newline_of(const char *start, size_t size);

#endif
