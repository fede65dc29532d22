/* What nearly every file uses: the common parts of base/, and of the C library. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/files/file.h"
#include "base/files/ownership.h"
#include "base/json.h"
#include "base/memory.h"
#include "base/number/number.h"
#include "base/schema.h"
#include "base/secrets/secrets.h"
#include "base/strings.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/timeouts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
