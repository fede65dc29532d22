/* What trainrun knows of the program that it starts on a job's hosts once the ranks are gone. That
 * makes a checkpoint of the newest snapshot, and then removes them all. Its arguments are the
 * trial's directory, that of the snapshots, and one of the purposes below. */
#pragma once

#define RESCUE_PROGRAM "libtrain/rescue" /* below the directory of libraries */

#define RESCUE_FOR_RESTART "restart" /* the checkpoint is an interim one */
#define RESCUE_AT_END "end"
#define RESCUE_AT_END_WITH_HOOK "end-with-hook"
