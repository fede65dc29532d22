/* Rank 0's thread for requests. It takes them from files, from gRPC and from the program, and
 * passes on their answers. No other thread ever waits for a client. */
#pragma once

#include "remote/server/request.h"

typedef struct desk desk_t;

/* `listen` is the setting, or NULL. If it cannot be served, there is a warning. The office must
 * last for the life of the process. */
train_status_t desk_open(office_t *office, const char *listen, desk_t **desk);
const office_t *desk_office(const desk_t *desk);
/* As HOST:PORT, or NULL. */
const char *desk_address(const desk_t *desk);

/* Has the desk collect the recordings of OWNER_PLAN, once rank 0 is past that step. */
void desk_plan(desk_t *desk, int64_t last_step);
/* Takes `request`, which is for handle_collect. NULL if memory ran out. */
ticket_t *desk_collect(desk_t *desk, json_t *request);

/* Ends what is under way as soon as may be. Call it, with the pump running, until it returns true.
 */
bool desk_wind_up(desk_t *desk);
/* It waits, if that has not been done. */
void desk_close(desk_t *desk);
