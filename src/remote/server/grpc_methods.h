/* TensorFlow's ProfilerService in terms of our own requests. Anyone who can reach the port may call
 * it, so it offers no other request, keeps to short captures, and uses no path that it is sent. */
#pragma once

#include "formats/protobuf.h"
#include "remote/server/request.h"

/* Gives a request for handle_request. */
train_status_t profile_to_request(const job_facts_t *job, proto_reader_t message, json_t **request);
train_status_t monitor_to_request(proto_reader_t message, json_t **request);

/* Appends the response for a request that is done, or fails as it did. A trace stays in the trial
 * if that is where the client wants it; otherwise it moves into the response. */
train_status_t request_to_response(const request_t *request, buffer_t *response);
