#ifndef TRAINRUN_HELP_H
#define TRAINRUN_HELP_H

void help_print(void);

#endif
