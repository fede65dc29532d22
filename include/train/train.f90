! libtrain for Fortran 2018. Compile this file with your program. train.h states each contract.
!
! A call that returns a status in C is a subroutine here, whose last argument is an optional
! `status`. Reals and steps may have 32 or 64 bits. Trailing blanks are not part of any text.
module train
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: error_unit
    implicit none
    private

    public :: train_allreduce, train_barrier, train_broadcast, train_checkpoint_begin
    public :: train_checkpoint_commit, train_counter, train_describe_metric, train_finalize
    public :: train_flush, train_get_checkpoint, train_get_checkpoint_world_size
    public :: train_get_context, train_get_experiment_name, train_get_local_rank
    public :: train_get_local_world_size, train_get_metadata, train_get_node_count
    public :: train_get_node_rank, train_get_stop_reason, train_get_trial_dir, train_get_trial_id
    public :: train_get_trial_name, train_get_world_rank, train_get_world_size, train_init
    public :: train_instant, train_is_valid, train_last_error, train_log, train_log_histogram
    public :: train_log_text, train_log_weighted, train_param, train_set_reduction
    public :: train_set_total_steps, train_should_checkpoint, train_should_stop, train_span_begin
    public :: train_span_end, train_step, train_fail, train_param_string

    integer, parameter, public :: TRAIN_OK = 0
    integer, parameter, public :: TRAIN_ERR_ARGUMENT = 1
    integer, parameter, public :: TRAIN_ERR_STATE = 2
    integer, parameter, public :: TRAIN_ERR_MEMORY = 3
    integer, parameter, public :: TRAIN_ERR_IO = 4
    integer, parameter, public :: TRAIN_ERR_MPI = 5
    integer, parameter, public :: TRAIN_ERR_SETTING = 6
    integer, parameter, public :: TRAIN_ERR_TYPE = 7
    integer, parameter, public :: TRAIN_ERR_LIMIT = 8
    integer, parameter, public :: TRAIN_ERR_DROPPED = 9
    integer, parameter, public :: TRAIN_ERR_BUSY = 10
    integer, parameter, public :: TRAIN_ERR_FORMAT = 11
    integer, parameter, public :: TRAIN_ERR_REJECTED = 12
    integer, parameter, public :: TRAIN_ERR_UNAVAILABLE = 13

    integer, parameter, public :: TRAIN_REDUCE_MEAN = 0
    integer, parameter, public :: TRAIN_REDUCE_SUM = 1
    integer, parameter, public :: TRAIN_REDUCE_MIN = 2
    integer, parameter, public :: TRAIN_REDUCE_MAX = 3
    integer, parameter, public :: TRAIN_REDUCE_LAST = 4
    integer, parameter, public :: TRAIN_REDUCE_GEOMETRIC_MEAN = 5

    integer, parameter, public :: TRAIN_DIRECTION_UNKNOWN = 0
    integer, parameter, public :: TRAIN_LOWER_IS_BETTER = 1
    integer, parameter, public :: TRAIN_HIGHER_IS_BETTER = 2

    integer, parameter, public :: TRAIN_STOP_NONE = 0
    integer, parameter, public :: TRAIN_STOP_SIGNAL = 1
    integer, parameter, public :: TRAIN_STOP_TIME_LIMIT = 2
    integer, parameter, public :: TRAIN_STOP_SWEEP = 3
    integer, parameter, public :: TRAIN_STOP_COMPLETE = 4
    integer, parameter, public :: TRAIN_STOP_REQUEST = 5

    integer, parameter, public :: TRAIN_SPAN_WORK = 0
    integer, parameter, public :: TRAIN_SPAN_INPUT = 1
    integer, parameter, public :: TRAIN_SPAN_COMMUNICATION = 2

    ! train_is_valid says whether train_get_context succeeded.
    type, public :: train_context
        private
        type(c_ptr) :: handle = c_null_ptr
    end type

    interface train_param
        module procedure param_real32, param_real64, param_int32, param_int64
        module procedure param_logical, param_string
    end interface
    interface train_allreduce
        module procedure allreduce_real32, allreduce_real64
    end interface
    interface train_broadcast
        module procedure broadcast_real32, broadcast_real64
    end interface
    interface train_step
        module procedure step_int32, step_int64
    end interface
    interface train_set_total_steps
        module procedure set_total_steps_int32, set_total_steps_int64
    end interface
    interface train_log
        module procedure log_real32, log_real64
    end interface
    interface train_log_weighted
        module procedure log_weighted_real32, log_weighted_real64
    end interface
    interface train_log_histogram
        module procedure log_histogram_real32, log_histogram_real64
    end interface
    interface train_checkpoint_begin
        module procedure checkpoint_begin_int32, checkpoint_begin_int64
    end interface
    interface train_get_checkpoint
        module procedure get_checkpoint_int32, get_checkpoint_int64
    end interface

    ! The longest name, one byte more to show that a name is too long, and a NUL.
    integer, parameter :: name_room = 257

    type, bind(c) :: options
        integer(c_size_t) :: size = 0
        type(c_ptr) :: texts(8) = c_null_ptr
        real(c_double) :: checkpoint_every_s = 0, time_limit_s = 0
        integer(c_int32_t) :: keep = 0, resume = 0
    end type

    type :: held_text
        character(:, c_char), allocatable :: text
    end type

    interface
        integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
            import
            type(c_ptr), value :: text
        end function
        type(c_ptr) function c_last_error() bind(c, name="train_last_error")
            import
        end function
        type(c_ptr) function c_get_context() bind(c, name="train_get_context")
            import
        end function
        integer(c_int) function c_finalize() bind(c, name="train_finalize")
            import
        end function
        integer(c_int) function c_fail(ctx, message) bind(c, name="train_fail")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: message(*)
        end function
        integer(c_int) function c_init(settings) bind(c, name="train_init")
            import
            type(options), intent(in) :: settings
        end function
        integer(c_int) function c_init_fortran_comm(comm, settings) &
            bind(c, name="train_init_fortran_comm")
            import
            integer(c_int), value :: comm
            type(options), intent(in) :: settings
        end function
        integer(c_int) function c_param_double(ctx, name, value) bind(c, name="train_param_double")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), intent(inout) :: value
        end function
        integer(c_int) function c_param_int(ctx, name, value) bind(c, name="train_param_int")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
            integer(c_int64_t), intent(inout) :: value
        end function
        integer(c_int) function c_param_bool(ctx, name, value) bind(c, name="train_param_bool")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
            logical(c_bool), intent(inout) :: value
        end function
        integer(c_int) function c_param_string(ctx, name, value) bind(c, name="train_param_string")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
            type(c_ptr), intent(inout) :: value
        end function
        integer(c_int) function c_barrier(ctx) bind(c, name="train_barrier")
            import
            type(c_ptr), value :: ctx
        end function
        integer(c_int) function c_broadcast(ctx, data, bytes, root) bind(c, name="train_broadcast")
            import
            type(c_ptr), value :: ctx, data
            integer(c_size_t), value :: bytes
            integer(c_int), value :: root
        end function
        integer(c_int) function c_allreduce_float(ctx, data, count, how) &
            bind(c, name="train_allreduce_float")
            import
            type(c_ptr), value :: ctx, data
            integer(c_size_t), value :: count
            integer(c_int), value :: how
        end function
        integer(c_int) function c_allreduce_double(ctx, data, count, how) &
            bind(c, name="train_allreduce_double")
            import
            type(c_ptr), value :: ctx, data
            integer(c_size_t), value :: count
            integer(c_int), value :: how
        end function
        integer(c_int) function c_step(ctx, step) bind(c, name="train_step")
            import
            type(c_ptr), value :: ctx
            integer(c_int64_t), value :: step
        end function
        integer(c_int) function c_set_total_steps(ctx, steps) bind(c, name="train_set_total_steps")
            import
            type(c_ptr), value :: ctx
            integer(c_int64_t), value :: steps
        end function
        integer(c_int) function c_log(ctx, name, value) bind(c, name="train_log")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), value :: value
        end function
        integer(c_int) function c_log_weighted(ctx, name, value, weight) &
            bind(c, name="train_log_weighted")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), value :: value, weight
        end function
        integer(c_int) function c_set_reduction(ctx, name, how) bind(c, name="train_set_reduction")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
            integer(c_int), value :: how
        end function
        integer(c_int) function c_describe_metric(ctx, name, unit, direction, description) &
            bind(c, name="train_describe_metric")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*), unit(*), description(*)
            integer(c_int), value :: direction
        end function
        integer(c_int) function c_log_histogram_float(ctx, name, values, count) &
            bind(c, name="train_log_histogram_float")
            import
            type(c_ptr), value :: ctx, values
            character(kind=c_char), intent(in) :: name(*)
            integer(c_size_t), value :: count
        end function
        integer(c_int) function c_log_histogram_double(ctx, name, values, count) &
            bind(c, name="train_log_histogram_double")
            import
            type(c_ptr), value :: ctx, values
            character(kind=c_char), intent(in) :: name(*)
            integer(c_size_t), value :: count
        end function
        integer(c_int) function c_log_text(ctx, name, text) bind(c, name="train_log_text")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*), text(*)
        end function
        integer(c_int) function c_flush(ctx) bind(c, name="train_flush")
            import
            type(c_ptr), value :: ctx
        end function
        integer(c_int) function c_checkpoint_begin(ctx, next_step, dir) &
            bind(c, name="train_checkpoint_begin")
            import
            type(c_ptr), value :: ctx
            integer(c_int64_t), value :: next_step
            type(c_ptr), intent(inout) :: dir
        end function
        integer(c_int) function c_checkpoint_commit(ctx, ok) bind(c, name="train_checkpoint_commit")
            import
            type(c_ptr), value :: ctx
            logical(c_bool), value :: ok
        end function
        type(c_ptr) function c_get_checkpoint(ctx, next_step) bind(c, name="train_get_checkpoint")
            import
            type(c_ptr), value :: ctx
            integer(c_int64_t), intent(out) :: next_step
        end function
        subroutine c_span_begin_as(ctx, name, kind, level) bind(c, name="train_span_begin_as")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
            integer(c_int), value :: kind, level
        end subroutine
        subroutine c_span_end(ctx) bind(c, name="train_span_end")
            import
            type(c_ptr), value :: ctx
        end subroutine
        subroutine c_instant(ctx, name) bind(c, name="train_instant")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
        end subroutine
        subroutine c_counter(ctx, name, value) bind(c, name="train_counter")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), value :: value
        end subroutine
        integer(c_int) function c_get_world_rank(ctx) bind(c, name="train_get_world_rank")
            import
            type(c_ptr), value :: ctx
        end function
        integer(c_int) function c_get_world_size(ctx) bind(c, name="train_get_world_size")
            import
            type(c_ptr), value :: ctx
        end function
        integer(c_int) function c_get_local_rank(ctx) bind(c, name="train_get_local_rank")
            import
            type(c_ptr), value :: ctx
        end function
        integer(c_int) function c_get_local_world_size(ctx) &
            bind(c, name="train_get_local_world_size")
            import
            type(c_ptr), value :: ctx
        end function
        integer(c_int) function c_get_node_rank(ctx) bind(c, name="train_get_node_rank")
            import
            type(c_ptr), value :: ctx
        end function
        integer(c_int) function c_get_node_count(ctx) bind(c, name="train_get_node_count")
            import
            type(c_ptr), value :: ctx
        end function
        integer(c_int) function c_get_checkpoint_world_size(ctx) &
            bind(c, name="train_get_checkpoint_world_size")
            import
            type(c_ptr), value :: ctx
        end function
        integer(c_int) function c_get_stop_reason(ctx) bind(c, name="train_get_stop_reason")
            import
            type(c_ptr), value :: ctx
        end function
        type(c_ptr) function c_get_experiment_name(ctx) bind(c, name="train_get_experiment_name")
            import
            type(c_ptr), value :: ctx
        end function
        type(c_ptr) function c_get_trial_name(ctx) bind(c, name="train_get_trial_name")
            import
            type(c_ptr), value :: ctx
        end function
        type(c_ptr) function c_get_trial_id(ctx) bind(c, name="train_get_trial_id")
            import
            type(c_ptr), value :: ctx
        end function
        type(c_ptr) function c_get_trial_dir(ctx) bind(c, name="train_get_trial_dir")
            import
            type(c_ptr), value :: ctx
        end function
        type(c_ptr) function c_get_metadata(ctx) bind(c, name="train_get_metadata")
            import
            type(c_ptr), value :: ctx
        end function
        logical(c_bool) function c_should_stop(ctx) bind(c, name="train_should_stop")
            import
            type(c_ptr), value :: ctx
        end function
        logical(c_bool) function c_should_checkpoint(ctx) bind(c, name="train_should_checkpoint")
            import
            type(c_ptr), value :: ctx
        end function
    end interface

contains

    ! ---- The context ----

    function train_last_error() result(text)
        character(:), allocatable :: text
        call copy_text(c_last_error(), text)
    end function

    type(train_context) function train_get_context() result(ctx)
        ctx%handle = c_get_context()
    end function

    logical function train_is_valid(ctx)
        type(train_context), intent(in) :: ctx
        train_is_valid = c_associated(ctx%handle)
    end function

    ! Give the options by keyword. `comm` is an integer handle: with mpi_f08, comm%mpi_val.
    subroutine train_init(comm, storage, experiment, trial, metadata, params, config, keep_by, &
                          from_checkpoint, checkpoint_every_s, time_limit_s, keep, resume, status)
        integer, intent(in), optional :: comm, keep
        character(*), intent(in), optional :: storage, experiment, trial, metadata, params, config
        character(*), intent(in), optional :: keep_by, from_checkpoint
        real(c_double), intent(in), optional :: checkpoint_every_s, time_limit_s
        logical, intent(in), optional :: resume
        integer, intent(out), optional :: status
        type(options) :: settings
        type(held_text), target :: held(8)
        settings%size = c_sizeof(settings)
        settings%texts = [hold(held(1), storage), hold(held(2), experiment), hold(held(3), trial), &
                          hold(held(4), metadata), hold(held(5), params), hold(held(6), config), &
                          hold(held(7), keep_by), hold(held(8), from_checkpoint)]
        if (present(checkpoint_every_s)) settings%checkpoint_every_s = checkpoint_every_s
        if (present(time_limit_s)) settings%time_limit_s = time_limit_s
        if (present(keep)) settings%keep = keep
        if (present(resume)) settings%resume = merge(1, 0, resume)
        if (present(comm)) then
            call give(c_init_fortran_comm(int(comm, c_int), settings), status)
        else
            call give(c_init(settings), status)
        end if
    end subroutine

    subroutine train_finalize(status)
        integer, intent(out), optional :: status
        call give(c_finalize(), status)
    end subroutine

    subroutine train_fail(ctx, message, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: message
        integer, intent(out), optional :: status
        call give(c_fail(ctx%handle, c_text(message)), status)
    end subroutine

    integer function train_get_world_rank(ctx)
        type(train_context), intent(in) :: ctx
        train_get_world_rank = c_get_world_rank(ctx%handle)
    end function

    integer function train_get_world_size(ctx)
        type(train_context), intent(in) :: ctx
        train_get_world_size = c_get_world_size(ctx%handle)
    end function

    integer function train_get_local_rank(ctx)
        type(train_context), intent(in) :: ctx
        train_get_local_rank = c_get_local_rank(ctx%handle)
    end function

    integer function train_get_local_world_size(ctx)
        type(train_context), intent(in) :: ctx
        train_get_local_world_size = c_get_local_world_size(ctx%handle)
    end function

    integer function train_get_node_rank(ctx)
        type(train_context), intent(in) :: ctx
        train_get_node_rank = c_get_node_rank(ctx%handle)
    end function

    integer function train_get_node_count(ctx)
        type(train_context), intent(in) :: ctx
        train_get_node_count = c_get_node_count(ctx%handle)
    end function

    function train_get_experiment_name(ctx) result(text)
        type(train_context), intent(in) :: ctx
        character(:), allocatable :: text
        call copy_text(c_get_experiment_name(ctx%handle), text)
    end function

    function train_get_trial_name(ctx) result(text)
        type(train_context), intent(in) :: ctx
        character(:), allocatable :: text
        call copy_text(c_get_trial_name(ctx%handle), text)
    end function

    function train_get_trial_id(ctx) result(text)
        type(train_context), intent(in) :: ctx
        character(:), allocatable :: text
        call copy_text(c_get_trial_id(ctx%handle), text)
    end function

    function train_get_trial_dir(ctx) result(text)
        type(train_context), intent(in) :: ctx
        character(:), allocatable :: text
        call copy_text(c_get_trial_dir(ctx%handle), text)
    end function

    function train_get_metadata(ctx) result(text)
        type(train_context), intent(in) :: ctx
        character(:), allocatable :: text
        call copy_text(c_get_metadata(ctx%handle), text)
    end function

    ! ---- Parameters ----

    subroutine param_real64(ctx, name, value, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        real(c_double), intent(inout) :: value
        integer, intent(out), optional :: status
        call give(c_param_double(ctx%handle, c_text(name), value), status)
    end subroutine

    subroutine param_real32(ctx, name, value, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        real(c_float), intent(inout) :: value
        integer, intent(out), optional :: status
        real(c_double) :: wide
        wide = shortest_decimal(value)
        call param_real64(ctx, name, wide, status)
        value = real(wide, c_float)
    end subroutine

    subroutine param_int64(ctx, name, value, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        integer(c_int64_t), intent(inout) :: value
        integer, intent(out), optional :: status
        call give(c_param_int(ctx%handle, c_text(name), value), status)
    end subroutine

    subroutine param_int32(ctx, name, value, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        integer(c_int32_t), intent(inout) :: value
        integer, intent(out), optional :: status
        integer(c_int64_t) :: wide
        wide = value
        call param_int64(ctx, name, wide, status)
        if (wide >= -huge(value) .and. wide <= huge(value)) then
            value = int(wide, c_int32_t)
        else
            call refuse(name, "a 32-bit integer", status)
        end if
    end subroutine

    subroutine param_logical(ctx, name, value, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        logical, intent(inout) :: value
        integer, intent(out), optional :: status
        logical(c_bool) :: narrow
        narrow = value
        call give(c_param_bool(ctx%handle, c_text(name), narrow), status)
        value = narrow
    end subroutine

    ! Gives `value` the length that it needs. It cannot be a part of train_param, since Fortran does
    ! not let a generic name tell an allocatable string from a fixed one.
    subroutine train_param_string(ctx, name, value, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        character(:), allocatable, intent(inout) :: value
        integer, intent(out), optional :: status
        type(held_text), target :: default
        type(c_ptr) :: address
        if (.not. allocated(value)) value = ""
        address = hold(default, value)
        call give(c_param_string(ctx%handle, c_text(name), address), status)
        call copy_text(address, value)
    end subroutine

    subroutine param_string(ctx, name, value, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        character(*), intent(inout) :: value
        integer, intent(out), optional :: status
        character(:), allocatable :: text
        text = value
        call train_param_string(ctx, name, text, status)
        if (len(text) <= len(value)) then
            value = text
        else
            call refuse(name, "its character variable, which keeps its default; " // &
                        "train_param_string reads any length into an allocatable one", status)
        end if
    end subroutine

    ! ---- Collectives. Arrays may have any rank ----

    subroutine train_barrier(ctx, status)
        type(train_context), intent(in) :: ctx
        integer, intent(out), optional :: status
        call give(c_barrier(ctx%handle), status)
    end subroutine

    subroutine allreduce_real32(ctx, data, how, status)
        type(train_context), intent(in) :: ctx
        real(c_float), intent(inout), contiguous, target :: data(..)
        integer, intent(in) :: how
        integer, intent(out), optional :: status
        call give(c_allreduce_float(ctx%handle, c_loc(data), size(data, kind=c_size_t), &
                                    int(how, c_int)), status)
    end subroutine

    subroutine allreduce_real64(ctx, data, how, status)
        type(train_context), intent(in) :: ctx
        real(c_double), intent(inout), contiguous, target :: data(..)
        integer, intent(in) :: how
        integer, intent(out), optional :: status
        call give(c_allreduce_double(ctx%handle, c_loc(data), size(data, kind=c_size_t), &
                                     int(how, c_int)), status)
    end subroutine

    subroutine broadcast_real32(ctx, data, root, status)
        type(train_context), intent(in) :: ctx
        real(c_float), intent(inout), contiguous, target :: data(..)
        integer, intent(in) :: root
        integer, intent(out), optional :: status
        call give(c_broadcast(ctx%handle, c_loc(data), 4 * size(data, kind=c_size_t), &
                              int(root, c_int)), status)
    end subroutine

    subroutine broadcast_real64(ctx, data, root, status)
        type(train_context), intent(in) :: ctx
        real(c_double), intent(inout), contiguous, target :: data(..)
        integer, intent(in) :: root
        integer, intent(out), optional :: status
        call give(c_broadcast(ctx%handle, c_loc(data), 8 * size(data, kind=c_size_t), &
                              int(root, c_int)), status)
    end subroutine

    ! ---- Metrics ----

    subroutine step_int32(ctx, step, status)
        type(train_context), intent(in) :: ctx
        integer(c_int32_t), intent(in) :: step
        integer, intent(out), optional :: status
        call give(c_step(ctx%handle, int(step, c_int64_t)), status)
    end subroutine

    subroutine step_int64(ctx, step, status)
        type(train_context), intent(in) :: ctx
        integer(c_int64_t), intent(in) :: step
        integer, intent(out), optional :: status
        call give(c_step(ctx%handle, step), status)
    end subroutine

    subroutine set_total_steps_int32(ctx, steps, status)
        type(train_context), intent(in) :: ctx
        integer(c_int32_t), intent(in) :: steps
        integer, intent(out), optional :: status
        call give(c_set_total_steps(ctx%handle, int(steps, c_int64_t)), status)
    end subroutine

    subroutine set_total_steps_int64(ctx, steps, status)
        type(train_context), intent(in) :: ctx
        integer(c_int64_t), intent(in) :: steps
        integer, intent(out), optional :: status
        call give(c_set_total_steps(ctx%handle, steps), status)
    end subroutine

    subroutine log_real64(ctx, name, value, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        real(c_double), intent(in) :: value
        integer, intent(out), optional :: status
        character(name_room, c_char) :: ended
        call end_name(name, ended)
        call give(c_log(ctx%handle, ended, value), status)
    end subroutine

    subroutine log_real32(ctx, name, value, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        real(c_float), intent(in) :: value
        integer, intent(out), optional :: status
        call log_real64(ctx, name, real(value, c_double), status)
    end subroutine

    subroutine log_weighted_real64(ctx, name, value, weight, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        real(c_double), intent(in) :: value, weight
        integer, intent(out), optional :: status
        character(name_room, c_char) :: ended
        call end_name(name, ended)
        call give(c_log_weighted(ctx%handle, ended, value, weight), status)
    end subroutine

    subroutine log_weighted_real32(ctx, name, value, weight, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        real(c_float), intent(in) :: value, weight
        integer, intent(out), optional :: status
        call log_weighted_real64(ctx, name, real(value, c_double), real(weight, c_double), status)
    end subroutine

    subroutine train_set_reduction(ctx, name, how, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        integer, intent(in) :: how
        integer, intent(out), optional :: status
        call give(c_set_reduction(ctx%handle, c_text(name), int(how, c_int)), status)
    end subroutine

    subroutine train_describe_metric(ctx, name, unit, direction, description, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name, unit, description
        integer, intent(in) :: direction
        integer, intent(out), optional :: status
        call give(c_describe_metric(ctx%handle, c_text(name), c_text(unit), int(direction, c_int), &
                                    c_text(description)), status)
    end subroutine

    subroutine log_histogram_real32(ctx, name, values, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        real(c_float), intent(in), contiguous, target :: values(..)
        integer, intent(out), optional :: status
        call give(c_log_histogram_float(ctx%handle, c_text(name), c_loc(values), &
                                        size(values, kind=c_size_t)), status)
    end subroutine

    subroutine log_histogram_real64(ctx, name, values, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        real(c_double), intent(in), contiguous, target :: values(..)
        integer, intent(out), optional :: status
        call give(c_log_histogram_double(ctx%handle, c_text(name), c_loc(values), &
                                         size(values, kind=c_size_t)), status)
    end subroutine

    subroutine train_log_text(ctx, name, text, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name, text
        integer, intent(out), optional :: status
        call give(c_log_text(ctx%handle, c_text(name), c_text(text)), status)
    end subroutine

    subroutine train_flush(ctx, status)
        type(train_context), intent(in) :: ctx
        integer, intent(out), optional :: status
        call give(c_flush(ctx%handle), status)
    end subroutine

    ! ---- Checkpoints and stopping. `dir` is "" where C gives NULL ----

    subroutine checkpoint_begin_int64(ctx, next_step, dir, status)
        type(train_context), intent(in) :: ctx
        integer(c_int64_t), intent(in) :: next_step
        character(:), allocatable, intent(out) :: dir
        integer, intent(out), optional :: status
        type(c_ptr) :: address
        address = c_null_ptr
        call give(c_checkpoint_begin(ctx%handle, next_step, address), status)
        call copy_text(address, dir)
    end subroutine

    subroutine checkpoint_begin_int32(ctx, next_step, dir, status)
        type(train_context), intent(in) :: ctx
        integer(c_int32_t), intent(in) :: next_step
        character(:), allocatable, intent(out) :: dir
        integer, intent(out), optional :: status
        call checkpoint_begin_int64(ctx, int(next_step, c_int64_t), dir, status)
    end subroutine

    subroutine train_checkpoint_commit(ctx, ok, status)
        type(train_context), intent(in) :: ctx
        logical, intent(in) :: ok
        integer, intent(out), optional :: status
        call give(c_checkpoint_commit(ctx%handle, logical(ok, c_bool)), status)
    end subroutine

    subroutine get_checkpoint_int64(ctx, dir, next_step)
        type(train_context), intent(in) :: ctx
        character(:), allocatable, intent(out) :: dir
        integer(c_int64_t), intent(out) :: next_step
        call copy_text(c_get_checkpoint(ctx%handle, next_step), dir)
    end subroutine

    subroutine get_checkpoint_int32(ctx, dir, next_step)
        type(train_context), intent(in) :: ctx
        character(:), allocatable, intent(out) :: dir
        integer(c_int32_t), intent(out) :: next_step
        integer(c_int64_t) :: wide
        call get_checkpoint_int64(ctx, dir, wide)
        next_step = int(min(wide, int(huge(next_step), c_int64_t)), c_int32_t)
    end subroutine

    integer function train_get_checkpoint_world_size(ctx)
        type(train_context), intent(in) :: ctx
        train_get_checkpoint_world_size = c_get_checkpoint_world_size(ctx%handle)
    end function

    integer function train_get_stop_reason(ctx)
        type(train_context), intent(in) :: ctx
        train_get_stop_reason = c_get_stop_reason(ctx%handle)
    end function

    logical function train_should_stop(ctx)
        type(train_context), intent(in) :: ctx
        train_should_stop = c_should_stop(ctx%handle)
    end function

    logical function train_should_checkpoint(ctx)
        type(train_context), intent(in) :: ctx
        train_should_checkpoint = c_should_checkpoint(ctx%handle)
    end function

    ! ---- Spans ----

    subroutine train_span_begin(ctx, name, kind, level)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        integer, intent(in), optional :: kind, level
        character(name_room, c_char) :: ended
        call end_name(name, ended)
        call c_span_begin_as(ctx%handle, ended, given_or(kind, TRAIN_SPAN_WORK), given_or(level, 1))
    end subroutine

    subroutine train_span_end(ctx)
        type(train_context), intent(in) :: ctx
        call c_span_end(ctx%handle)
    end subroutine

    subroutine train_instant(ctx, name)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        character(name_room, c_char) :: ended
        call end_name(name, ended)
        call c_instant(ctx%handle, ended)
    end subroutine

    subroutine train_counter(ctx, name, value)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        real(c_double), intent(in) :: value
        character(name_room, c_char) :: ended
        call end_name(name, ended)
        call c_counter(ctx%handle, ended, value)
    end subroutine

    ! ---- Between Fortran's values and C's ----

    subroutine give(outcome, status)
        integer(c_int), intent(in) :: outcome
        integer, intent(out), optional :: status
        if (present(status)) status = outcome
    end subroutine

    subroutine refuse(name, room, status)
        character(*), intent(in) :: name, room
        integer, intent(out), optional :: status
        write (error_unit, '(4a)') 'libtrain: the parameter "', trim(name), '" does not fit ', room
        if (present(status)) status = TRAIN_ERR_TYPE
    end subroutine

    integer(c_int) function given_or(value, default)
        integer, intent(in), optional :: value
        integer, intent(in) :: default
        given_or = default
        if (present(value)) given_or = value
    end function

    ! So that a default of 0.1 is recorded as that, not as 0.10000000149.
    real(c_double) function shortest_decimal(value) result(wide)
        real(c_float), intent(in) :: value
        character(32) :: text
        write (text, '(es15.6e3)') value
        read (text, *) wide
        if (abs(real(wide, c_float) - value) > 0) wide = value
    end function

    pure function c_text(text)
        character(*), intent(in) :: text
        character(len_trim(text) + 1, c_char) :: c_text
        c_text = trim(text)//c_null_char
    end function

    ! The same without an allocation, for the calls of every step.
    pure subroutine end_name(name, ended)
        character(*), intent(in) :: name
        character(name_room, c_char), intent(out) :: ended
        integer :: length
        length = min(len_trim(name), name_room - 1)
        ended(:length) = name(:length)
        ended(length + 1:length + 1) = c_null_char
    end subroutine

    type(c_ptr) function hold(held, text) result(address)
        type(held_text), intent(out), target :: held
        character(*), intent(in), optional :: text
        address = c_null_ptr
        if (.not. present(text)) return
        held%text = c_text(text)
        address = c_loc(held%text)
    end function

    subroutine copy_text(address, text)
        type(c_ptr), intent(in) :: address
        character(:), allocatable, intent(out) :: text
        character(kind=c_char), pointer :: bytes(:)
        text = ""
        if (.not. c_associated(address)) return
        call c_f_pointer(address, bytes, [c_strlen(address)])
        text = transfer(bytes, repeat(" ", size(bytes)))
    end subroutine

end module
