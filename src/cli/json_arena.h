#pragma once

/* From here on, JSON values are far cheaper to make and are never freed. This suits a command
 * that loads many documents, prints, and exits. Call it before any thread starts. */
void json_arena_install(void);
