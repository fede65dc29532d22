! libtrain for Fortran 2018. Compile this file with your program. The C headers state each contract.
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
    public :: train_span_end, train_step, train_fail, train_param_string, train_log_image
    public :: train_state_add, train_state_find, train_state_restore, train_state_save, train_copy
    public :: train_state_save_if_due, train_state_fence, train_state_wait
    public :: train_state_check_replicas, train_shard, train_sample_at, train_allgather
    public :: train_reduce_scatter, train_allreduce_metric, train_get_comm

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

    integer, parameter, public :: TRAIN_F32 = 1
    integer, parameter, public :: TRAIN_F64 = 2
    integer, parameter, public :: TRAIN_F16 = 3
    integer, parameter, public :: TRAIN_BF16 = 4
    integer, parameter, public :: TRAIN_I8 = 5
    integer, parameter, public :: TRAIN_I16 = 6
    integer, parameter, public :: TRAIN_I32 = 7
    integer, parameter, public :: TRAIN_I64 = 8
    integer, parameter, public :: TRAIN_U8 = 9
    integer, parameter, public :: TRAIN_U16 = 10
    integer, parameter, public :: TRAIN_U32 = 11
    integer, parameter, public :: TRAIN_U64 = 12
    integer, parameter, public :: TRAIN_BOOL = 13
    integer, parameter, public :: TRAIN_F8_E4M3 = 14
    integer, parameter, public :: TRAIN_F8_E5M2 = 15

    integer, parameter, public :: TRAIN_REPLICATED = 0
    integer, parameter, public :: TRAIN_SHARDED = 1
    integer, parameter, public :: TRAIN_PER_RANK = 2

    ! train_is_valid says whether train_get_context succeeded.
    type, public :: train_context
        private
        type(c_ptr) :: handle = c_null_ptr
    end type

    interface train_param
        module procedure param_real32, param_real64, param_int32, param_int64
        module procedure param_logical, param_string
        module procedure param_reals32, param_reals64, param_ints32, param_ints64, param_strings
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
    interface train_state_add
        module procedure add_real32, add_real64, add_int8, add_int16, add_int32, add_int64
        module procedure add_complex32, add_complex64, add_bool, add_logical
    end interface
    interface train_state_restore
        module procedure restore_int32, restore_int64
    end interface
    interface train_state_save
        module procedure save_int32, save_int64
    end interface
    interface train_state_save_if_due
        module procedure save_if_due_int32, save_if_due_int64
    end interface
    interface train_shard
        module procedure shard_int32, shard_int64
    end interface
    interface train_sample_at
        module procedure sample_at_int32, sample_at_int64, sample_at_wide_position
    end interface
    interface train_allgather
        module procedure allgather_real32, allgather_real64, allgather_int8, allgather_int16
        module procedure allgather_int32, allgather_int64
    end interface
    interface train_allreduce_metric
        module procedure allreduce_metric_real32, allreduce_metric_real64
    end interface

    ! For memory that the library may not touch, such as a GPU's. 0 is success.
    abstract interface
        integer(c_int) function train_copy(to, from, bytes, to_host, user) bind(c)
            import
            type(c_ptr), value :: to, from, user
            integer(c_size_t), value :: bytes
            logical(c_bool), value :: to_host
        end function
    end interface

    ! The longest name, one byte more to show that a name is too long, and a NUL.
    integer, parameter :: name_room = 257

    type, bind(c) :: options
        integer(c_size_t) :: size = 0
        type(c_ptr) :: texts(8) = c_null_ptr
        real(c_double) :: checkpoint_every_s = 0, time_limit_s = 0
        integer(c_int32_t) :: keep = 0, resume = 0
    end type

    integer, parameter :: most_dims = 8

    type, bind(c) :: tensor
        integer(c_size_t) :: size = 0
        type(c_ptr) :: name = c_null_ptr, data = c_null_ptr
        integer(c_int) :: dtype = 0, layout = 0, ndim = 0
        integer(c_int64_t), dimension(most_dims) :: shape = 0, offset = 0, extent = 0
        logical(c_bool) :: optional = .false., fenced = .false.
        type(c_funptr) :: copy = c_null_funptr
        type(c_ptr) :: user = c_null_ptr
    end type

    ! An array of any type and rank. Its dtype is 0 if it is not allocated.
    type :: array_view
        type(c_ptr) :: address = c_null_ptr
        integer :: dtype = 0, numbers_per_element = 1, ndim = 0
        integer(c_int64_t) :: lengths(15) = 0
        logical :: is_contiguous = .false.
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
        integer(c_int) function c_param_doubles(ctx, name, values, count) &
            bind(c, name="train_param_doubles")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
            type(c_ptr), intent(inout) :: values
            integer(c_size_t), intent(inout) :: count
        end function
        integer(c_int) function c_param_ints(ctx, name, values, count) &
            bind(c, name="train_param_ints")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
            type(c_ptr), intent(inout) :: values
            integer(c_size_t), intent(inout) :: count
        end function
        integer(c_int) function c_param_strings(ctx, name, values, count) &
            bind(c, name="train_param_strings")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
            type(c_ptr), intent(inout) :: values
            integer(c_size_t), intent(inout) :: count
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
        integer(c_int) function c_log_image(ctx, name, pixels, width, height, channels) &
            bind(c, name="train_log_image")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
            integer(c_int8_t), intent(in) :: pixels(*)
            integer(c_int), value :: width, height, channels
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
        integer(c_int) function c_state_add(ctx, described) bind(c, name="train_state_add")
            import
            type(c_ptr), value :: ctx
            type(tensor), intent(in) :: described
        end function
        logical(c_bool) function c_state_find(ctx, name, found) bind(c, name="train_state_find")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
            type(tensor), intent(inout) :: found
        end function
        integer(c_int) function c_state_restore(ctx, next_step) bind(c, name="train_state_restore")
            import
            type(c_ptr), value :: ctx
            integer(c_int64_t), intent(inout) :: next_step
        end function
        integer(c_int) function c_state_save(ctx, next_step) bind(c, name="train_state_save")
            import
            type(c_ptr), value :: ctx
            integer(c_int64_t), value :: next_step
        end function
        integer(c_int) function c_state_save_if_due(ctx, next_step) &
            bind(c, name="train_state_save_if_due")
            import
            type(c_ptr), value :: ctx
            integer(c_int64_t), value :: next_step
        end function
        integer(c_int) function c_state_fence(ctx) bind(c, name="train_state_fence")
            import
            type(c_ptr), value :: ctx
        end function
        integer(c_int) function c_state_wait(ctx) bind(c, name="train_state_wait")
            import
            type(c_ptr), value :: ctx
        end function
        integer(c_int) function c_state_check_replicas(ctx) &
            bind(c, name="train_state_check_replicas")
            import
            type(c_ptr), value :: ctx
        end function
        subroutine c_shard(count, part, parts, offset, extent) bind(c, name="train_shard")
            import
            integer(c_int64_t), value :: count
            integer(c_int), value :: part, parts
            integer(c_int64_t), intent(out) :: offset, extent
        end subroutine
        integer(c_int64_t) function c_sample_at(seed, count, position) &
            bind(c, name="train_sample_at")
            import
            integer(c_int64_t), value :: seed, count, position
        end function
        integer(c_int) function c_allgather(ctx, data, count, item_bytes) &
            bind(c, name="train_allgather")
            import
            type(c_ptr), value :: ctx, data
            integer(c_int64_t), value :: count
            integer(c_size_t), value :: item_bytes
        end function
        integer(c_int) function c_reduce_scatter_float(ctx, data, count, how) &
            bind(c, name="train_reduce_scatter_float")
            import
            type(c_ptr), value :: ctx, data
            integer(c_int64_t), value :: count
            integer(c_int), value :: how
        end function
        integer(c_int) function c_allreduce_metric(ctx, name, value) &
            bind(c, name="train_allreduce_metric")
            import
            type(c_ptr), value :: ctx
            character(kind=c_char), intent(in) :: name(*)
            real(c_double), intent(out) :: value
        end function
        integer(c_int) function c_get_fortran_comm(ctx) bind(c, name="train_get_fortran_comm")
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

    ! A list is read into an allocatable array. One that is not allocated has the empty default.

    subroutine param_reals64(ctx, name, values, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        real(c_double), allocatable, intent(inout) :: values(:)
        integer, intent(out), optional :: status
        real(c_double), allocatable, target :: default(:)
        real(c_double), pointer :: found(:)
        type(c_ptr) :: address
        integer(c_size_t) :: count
        if (.not. allocated(values)) allocate (values(0))
        count = size(values, kind=c_size_t)
        allocate (default, source=[values, 0.0_c_double]) ! an empty array has no address
        address = c_loc(default)
        call give(c_param_doubles(ctx%handle, c_text(name), address, count), status)
        call c_f_pointer(address, found, [count])
        values = found
    end subroutine

    subroutine param_reals32(ctx, name, values, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        real(c_float), allocatable, intent(inout) :: values(:)
        integer, intent(out), optional :: status
        real(c_double), allocatable :: wide(:)
        integer :: i
        if (.not. allocated(values)) allocate (values(0))
        allocate (wide, source=[(shortest_decimal(values(i)), i=lbound(values, 1), ubound(values, 1))])
        call param_reals64(ctx, name, wide, status)
        values = real(wide, c_float)
    end subroutine

    subroutine param_ints64(ctx, name, values, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        integer(c_int64_t), allocatable, intent(inout) :: values(:)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable, target :: default(:)
        integer(c_int64_t), pointer :: found(:)
        type(c_ptr) :: address
        integer(c_size_t) :: count
        if (.not. allocated(values)) allocate (values(0))
        count = size(values, kind=c_size_t)
        allocate (default, source=[values, 0_c_int64_t])
        address = c_loc(default)
        call give(c_param_ints(ctx%handle, c_text(name), address, count), status)
        call c_f_pointer(address, found, [count])
        values = found
    end subroutine

    subroutine param_ints32(ctx, name, values, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        integer(c_int32_t), allocatable, intent(inout) :: values(:)
        integer, intent(out), optional :: status
        integer(c_int64_t), allocatable :: wide(:)
        if (.not. allocated(values)) allocate (values(0))
        allocate (wide, source=int(values, c_int64_t))
        call param_ints64(ctx, name, wide, status)
        if (all(wide >= -huge(values) .and. wide <= huge(values))) then
            values = int(wide, c_int32_t)
        else
            call refuse(name, "32-bit integers", status)
        end if
    end subroutine

    subroutine param_strings(ctx, name, values, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        character(*), allocatable, intent(inout) :: values(:)
        integer, intent(out), optional :: status
        type(held_text), allocatable, target :: held(:)
        type(c_ptr), allocatable, target :: default(:)
        type(c_ptr), pointer :: found(:)
        character(:), allocatable :: text
        type(c_ptr) :: address
        integer(c_size_t) :: count
        integer :: i
        if (.not. allocated(values)) allocate (values(0))
        count = size(values, kind=c_size_t)
        allocate (held(count), default(count + 1))
        do i = 1, size(values)
            default(i) = hold(held(i), values(lbound(values, 1) + i - 1))
        end do
        address = c_loc(default)
        call give(c_param_strings(ctx%handle, c_text(name), address, count), status)
        call c_f_pointer(address, found, [count])
        do i = 1, size(found)
            if (c_strlen(found(i)) <= len(values)) cycle
            call refuse(name, "its character array, which keeps its default", status)
            return
        end do
        deallocate (values)
        allocate (values(count))
        do i = 1, size(found)
            call copy_text(found(i), text)
            values(i) = text
        end do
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

    !> The axes are channel, column and row. A byte counts as unsigned, so -1 is the brightest.
    subroutine train_log_image(ctx, name, pixels, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        integer(c_int8_t), intent(in), contiguous :: pixels(:, :, :)
        integer, intent(out), optional :: status
        call give(c_log_image(ctx%handle, c_text(name), pixels, size(pixels, 2, c_int), &
                              size(pixels, 3, c_int), size(pixels, 1, c_int)), status)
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

    ! ---- Training state ----

    ! An array is taken as a pointer, so that the compiler refuses one which is not a target, and
    ! never passes a copy. With `whole_shape` and `offset` it is a shard. Those are integers of 32
    ! or 64 bits, in the order of the array's own dimensions, and offsets count from 0.

    subroutine add_real32(ctx, name, data, whole_shape, offset, layout, dtype, optional, &
                          fenced, copy, user, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        real(c_float), pointer, intent(in) :: data(..)
        class(*), intent(in), optional :: whole_shape(:), offset(:)
        integer, intent(in), optional :: layout, dtype
        logical, intent(in), optional :: optional, fenced
        procedure(train_copy), optional :: copy
        type(c_ptr), intent(in), optional :: user
        integer, intent(out), optional :: status
        type(array_view) :: array
        if (associated(data)) &
            array = view_of(data, storage_size(data), TRAIN_F32, is_contiguous_for_c(data))
        call add_array(ctx, name, array, whole_shape, offset, layout, dtype, optional, fenced, &
                       copy, user, status)
    end subroutine

    subroutine add_real64(ctx, name, data, whole_shape, offset, layout, dtype, optional, &
                          fenced, copy, user, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        real(c_double), pointer, intent(in) :: data(..)
        class(*), intent(in), optional :: whole_shape(:), offset(:)
        integer, intent(in), optional :: layout, dtype
        logical, intent(in), optional :: optional, fenced
        procedure(train_copy), optional :: copy
        type(c_ptr), intent(in), optional :: user
        integer, intent(out), optional :: status
        type(array_view) :: array
        if (associated(data)) &
            array = view_of(data, storage_size(data), TRAIN_F64, is_contiguous_for_c(data))
        call add_array(ctx, name, array, whole_shape, offset, layout, dtype, optional, fenced, &
                       copy, user, status)
    end subroutine

    subroutine add_int8(ctx, name, data, whole_shape, offset, layout, dtype, optional, &
                        fenced, copy, user, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        integer(c_int8_t), pointer, intent(in) :: data(..)
        class(*), intent(in), optional :: whole_shape(:), offset(:)
        integer, intent(in), optional :: layout, dtype
        logical, intent(in), optional :: optional, fenced
        procedure(train_copy), optional :: copy
        type(c_ptr), intent(in), optional :: user
        integer, intent(out), optional :: status
        type(array_view) :: array
        if (associated(data)) &
            array = view_of(data, storage_size(data), TRAIN_I8, is_contiguous_for_c(data))
        call add_array(ctx, name, array, whole_shape, offset, layout, dtype, optional, fenced, &
                       copy, user, status)
    end subroutine

    subroutine add_int16(ctx, name, data, whole_shape, offset, layout, dtype, optional, &
                         fenced, copy, user, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        integer(c_int16_t), pointer, intent(in) :: data(..)
        class(*), intent(in), optional :: whole_shape(:), offset(:)
        integer, intent(in), optional :: layout, dtype
        logical, intent(in), optional :: optional, fenced
        procedure(train_copy), optional :: copy
        type(c_ptr), intent(in), optional :: user
        integer, intent(out), optional :: status
        type(array_view) :: array
        if (associated(data)) &
            array = view_of(data, storage_size(data), TRAIN_I16, is_contiguous_for_c(data))
        call add_array(ctx, name, array, whole_shape, offset, layout, dtype, optional, fenced, &
                       copy, user, status)
    end subroutine

    subroutine add_int32(ctx, name, data, whole_shape, offset, layout, dtype, optional, &
                         fenced, copy, user, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        integer(c_int32_t), pointer, intent(in) :: data(..)
        class(*), intent(in), optional :: whole_shape(:), offset(:)
        integer, intent(in), optional :: layout, dtype
        logical, intent(in), optional :: optional, fenced
        procedure(train_copy), optional :: copy
        type(c_ptr), intent(in), optional :: user
        integer, intent(out), optional :: status
        type(array_view) :: array
        if (associated(data)) &
            array = view_of(data, storage_size(data), TRAIN_I32, is_contiguous_for_c(data))
        call add_array(ctx, name, array, whole_shape, offset, layout, dtype, optional, fenced, &
                       copy, user, status)
    end subroutine

    subroutine add_int64(ctx, name, data, whole_shape, offset, layout, dtype, optional, &
                         fenced, copy, user, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        integer(c_int64_t), pointer, intent(in) :: data(..)
        class(*), intent(in), optional :: whole_shape(:), offset(:)
        integer, intent(in), optional :: layout, dtype
        logical, intent(in), optional :: optional, fenced
        procedure(train_copy), optional :: copy
        type(c_ptr), intent(in), optional :: user
        integer, intent(out), optional :: status
        type(array_view) :: array
        if (associated(data)) &
            array = view_of(data, storage_size(data), TRAIN_I64, is_contiguous_for_c(data))
        call add_array(ctx, name, array, whole_shape, offset, layout, dtype, optional, fenced, &
                       copy, user, status)
    end subroutine

    subroutine add_complex32(ctx, name, data, whole_shape, offset, layout, dtype, optional, &
                             fenced, copy, user, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        complex(c_float_complex), pointer, intent(in) :: data(..)
        class(*), intent(in), optional :: whole_shape(:), offset(:)
        integer, intent(in), optional :: layout, dtype
        logical, intent(in), optional :: optional, fenced
        procedure(train_copy), optional :: copy
        type(c_ptr), intent(in), optional :: user
        integer, intent(out), optional :: status
        type(array_view) :: array
        if (associated(data)) &
            array = view_of(data, storage_size(data), TRAIN_F32, is_contiguous_for_c(data))
        if (may_hide_gaps(array)) array%is_contiguous = has_no_gaps_complex32(data)
        call add_array(ctx, name, array, whole_shape, offset, layout, dtype, optional, fenced, &
                       copy, user, status)
    end subroutine

    subroutine add_complex64(ctx, name, data, whole_shape, offset, layout, dtype, optional, &
                             fenced, copy, user, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        complex(c_double_complex), pointer, intent(in) :: data(..)
        class(*), intent(in), optional :: whole_shape(:), offset(:)
        integer, intent(in), optional :: layout, dtype
        logical, intent(in), optional :: optional, fenced
        procedure(train_copy), optional :: copy
        type(c_ptr), intent(in), optional :: user
        integer, intent(out), optional :: status
        type(array_view) :: array
        if (associated(data)) &
            array = view_of(data, storage_size(data), TRAIN_F64, is_contiguous_for_c(data))
        if (may_hide_gaps(array)) array%is_contiguous = has_no_gaps_complex64(data)
        call add_array(ctx, name, array, whole_shape, offset, layout, dtype, optional, fenced, &
                       copy, user, status)
    end subroutine

    subroutine add_bool(ctx, name, data, whole_shape, offset, layout, dtype, optional, &
                        fenced, copy, user, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        logical(c_bool), pointer, intent(in) :: data(..)
        class(*), intent(in), optional :: whole_shape(:), offset(:)
        integer, intent(in), optional :: layout, dtype
        logical, intent(in), optional :: optional, fenced
        procedure(train_copy), optional :: copy
        type(c_ptr), intent(in), optional :: user
        integer, intent(out), optional :: status
        type(array_view) :: array
        if (associated(data)) &
            array = view_of(data, storage_size(data), TRAIN_BOOL, is_contiguous_for_c(data))
        call add_array(ctx, name, array, whole_shape, offset, layout, dtype, optional, fenced, &
                       copy, user, status)
    end subroutine

    subroutine add_logical(ctx, name, data, whole_shape, offset, layout, dtype, optional, &
                           fenced, copy, user, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        logical, pointer, intent(in) :: data(..)
        class(*), intent(in), optional :: whole_shape(:), offset(:)
        integer, intent(in), optional :: layout, dtype
        logical, intent(in), optional :: optional, fenced
        procedure(train_copy), optional :: copy
        type(c_ptr), intent(in), optional :: user
        integer, intent(out), optional :: status
        type(array_view) :: array
        if (associated(data)) &
            array = view_of(data, storage_size(data), TRAIN_I32, is_contiguous_for_c(data))
        call add_array(ctx, name, array, whole_shape, offset, layout, dtype, optional, fenced, &
                       copy, user, status)
    end subroutine

    type(array_view) function view_of(data, bits, dtype, has_no_gaps) result(array)
        type(*), intent(in), target :: data(..)
        integer, intent(in) :: bits, dtype
        logical(c_bool), intent(in) :: has_no_gaps
        array%dtype = dtype
        array%numbers_per_element = bits / 8 / dtype_bytes(dtype)
        array%ndim = rank(data)
        array%lengths(:rank(data)) = shape(data, c_int64_t)
        array%is_contiguous = size(data, kind=c_int64_t) <= 1 .or. has_no_gaps
        if (array%is_contiguous .and. size(data, kind=c_int64_t) > 0) array%address = c_loc(data)
    end function

    ! gfortran calls points%x contiguous, unless it has had to describe that array for C.
    logical(c_bool) function is_contiguous_for_c(data) bind(c, name="")
        type(*), intent(in), target :: data(..)
        is_contiguous_for_c = is_contiguous(data)
    end function

    ! Even then it misses gaps of half an element, which only complex numbers can have, unless
    ! they add up along another dimension.
    logical function may_hide_gaps(array)
        type(array_view), intent(in) :: array
        may_hide_gaps = array%is_contiguous .and. array%ndim > 0 .and. array%ndim < most_dims
        if (may_hide_gaps) may_hide_gaps = all(array%lengths(:array%ndim - 1) == 1) &
                                           .and. array%lengths(array%ndim) > 1
    end function

    ! Only a pointer of the same rank keeps the gaps: gfortran forgets them when it indexes `data`.
    logical function has_no_gaps_complex32(data) result(has_no_gaps)
        complex(c_float_complex), pointer, intent(in) :: data(..)
        complex(c_float_complex), pointer :: a(:), b(:, :), c(:, :, :), d(:, :, :, :)
        complex(c_float_complex), pointer :: e(:, :, :, :, :), f(:, :, :, :, :, :)
        complex(c_float_complex), pointer :: g(:, :, :, :, :, :, :)
        type(c_ptr) :: second
        second = c_null_ptr
        select rank (data)
        rank (1)
            a(1:) => data
            second = c_loc(a(2))
        rank (2)
            b(1:, 1:) => data
            second = c_loc(b(1, 2))
        rank (3)
            c(1:, 1:, 1:) => data
            second = c_loc(c(1, 1, 2))
        rank (4)
            d(1:, 1:, 1:, 1:) => data
            second = c_loc(d(1, 1, 1, 2))
        rank (5)
            e(1:, 1:, 1:, 1:, 1:) => data
            second = c_loc(e(1, 1, 1, 1, 2))
        rank (6)
            f(1:, 1:, 1:, 1:, 1:, 1:) => data
            second = c_loc(f(1, 1, 1, 1, 1, 2))
        rank (7)
            g(1:, 1:, 1:, 1:, 1:, 1:, 1:) => data
            second = c_loc(g(1, 1, 1, 1, 1, 1, 2))
        end select
        has_no_gaps = are_adjacent(c_loc(data), second, storage_size(data))
    end function

    logical function has_no_gaps_complex64(data) result(has_no_gaps)
        complex(c_double_complex), pointer, intent(in) :: data(..)
        complex(c_double_complex), pointer :: a(:), b(:, :), c(:, :, :), d(:, :, :, :)
        complex(c_double_complex), pointer :: e(:, :, :, :, :), f(:, :, :, :, :, :)
        complex(c_double_complex), pointer :: g(:, :, :, :, :, :, :)
        type(c_ptr) :: second
        second = c_null_ptr
        select rank (data)
        rank (1)
            a(1:) => data
            second = c_loc(a(2))
        rank (2)
            b(1:, 1:) => data
            second = c_loc(b(1, 2))
        rank (3)
            c(1:, 1:, 1:) => data
            second = c_loc(c(1, 1, 2))
        rank (4)
            d(1:, 1:, 1:, 1:) => data
            second = c_loc(d(1, 1, 1, 2))
        rank (5)
            e(1:, 1:, 1:, 1:, 1:) => data
            second = c_loc(e(1, 1, 1, 1, 2))
        rank (6)
            f(1:, 1:, 1:, 1:, 1:, 1:) => data
            second = c_loc(f(1, 1, 1, 1, 1, 2))
        rank (7)
            g(1:, 1:, 1:, 1:, 1:, 1:, 1:) => data
            second = c_loc(g(1, 1, 1, 1, 1, 1, 2))
        end select
        has_no_gaps = are_adjacent(c_loc(data), second, storage_size(data))
    end function

    logical function are_adjacent(first, second, bits)
        type(c_ptr), intent(in) :: first, second
        integer, intent(in) :: bits
        are_adjacent = transfer(second, 0_c_intptr_t) - transfer(first, 0_c_intptr_t) == bits / 8
    end function

    subroutine add_array(ctx, name, array, whole_shape, offset, layout, dtype, optional, fenced, &
                         copy, user, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        type(array_view), intent(in) :: array
        class(*), intent(in), optional :: whole_shape(:), offset(:)
        integer, intent(in), optional :: layout, dtype
        logical, intent(in), optional :: optional, fenced
        procedure(train_copy), optional :: copy
        type(c_ptr), intent(in), optional :: user
        integer, intent(out), optional :: status
        type(tensor) :: described
        type(held_text), target :: held
        character(:), allocatable :: mistake
        described%size = c_sizeof(described)
        described%dtype = given_or(dtype, array%dtype)
        described%layout = given_or(layout, merge(TRAIN_SHARDED, TRAIN_REPLICATED, present(offset)))
        if (present(optional)) described%optional = optional
        if (present(fenced)) described%fenced = fenced
        if (present(copy)) described%copy = c_funloc(copy)
        if (present(user)) described%user = user
        call find_mistake(array, described, whole_shape, offset, mistake)
        if (mistake /= "") then
            ! The library reports what follows the name, and fails the next save or restore too.
            call give(c_state_add(ctx%handle, tensor(size=described%size, &
                      name=hold(held, trim(name)//c_new_line//mistake))), status)
            return
        end if
        described%name = hold(held, name)
        described%data = array%address
        described%ndim = array%ndim + merge(1, 0, array%numbers_per_element > 1)
        described%shape = row_major(array%lengths(:array%ndim), array%numbers_per_element)
        if (described%layout == TRAIN_SHARDED) then
            described%extent = described%shape
            described%shape = row_major(widened(whole_shape), array%numbers_per_element)
            described%offset = row_major(widened(offset), 0)
        end if
        call give(c_state_add(ctx%handle, described), status)
    end subroutine

    ! What the C call could not notice, or "".
    subroutine find_mistake(array, described, whole_shape, offset, mistake)
        type(array_view), intent(in) :: array
        type(tensor), intent(in) :: described
        class(*), intent(in), optional :: whole_shape(:), offset(:)
        character(:), allocatable, intent(out) :: mistake
        logical :: is_shard
        is_shard = described%layout == TRAIN_SHARDED
        mistake = ""
        if (array%dtype == 0) then
            mistake = "its array is not allocated"
        else if (.not. array%is_contiguous) then
            mistake = "its array is not contiguous"
        else if (array%ndim + array%numbers_per_element - 1 > most_dims) then
            mistake = "it has more than 8 dimensions"
        else if (dtype_bytes(described%dtype) /= dtype_bytes(array%dtype)) then
            mistake = "its type does not have the size of its numbers"
        else if (any([present(whole_shape), present(offset)] .neqv. is_shard)) then
            mistake = "a shard needs both whole_shape and offset, and other layouts take neither"
        else if (is_shard) then
            if (any([size(widened(whole_shape)), size(widened(offset))] /= array%ndim)) &
                mistake = "whole_shape and offset need an integer for each dimension of its array"
        end if
    end subroutine

    pure integer function dtype_bytes(dtype)
        integer, intent(in) :: dtype
        select case (dtype)
        case (TRAIN_F64, TRAIN_I64, TRAIN_U64)
            dtype_bytes = 8
        case (TRAIN_F32, TRAIN_I32, TRAIN_U32)
            dtype_bytes = 4
        case (TRAIN_F16, TRAIN_BF16, TRAIN_I16, TRAIN_U16)
            dtype_bytes = 2
        case default
            dtype_bytes = 1
        end select
    end function

    ! The same memory has its dimensions the other way round in C, and then a complex number's two.
    pure function row_major(dims, innermost)
        integer(c_int64_t), intent(in) :: dims(:)
        integer, intent(in) :: innermost
        integer(c_int64_t) :: row_major(most_dims)
        integer(c_int64_t) :: last
        last = merge(innermost, 0, innermost > 1)
        row_major = reshape([dims(size(dims):1:-1), last], [most_dims], pad=[0_c_int64_t])
    end function

    ! Empty if they are not integers of 32 or 64 bits.
    pure function widened(dims)
        class(*), intent(in) :: dims(:)
        integer(c_int64_t), allocatable :: widened(:)
        select type (dims)
        type is (integer(c_int32_t))
            widened = dims
        type is (integer(c_int64_t))
            widened = dims
        class default
            allocate (widened(0))
        end select
    end function

    ! The shape is in Fortran's order, and is empty if the tensor is not found.
    logical function train_state_find(ctx, name, whole_shape, dtype, layout)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        integer(c_int64_t), allocatable, intent(out), optional :: whole_shape(:)
        integer, intent(out), optional :: dtype, layout
        type(tensor) :: found
        found%size = c_sizeof(found)
        train_state_find = c_state_find(ctx%handle, c_text(name), found)
        if (present(whole_shape)) whole_shape = found%shape(found%ndim:1:-1)
        if (present(dtype)) dtype = found%dtype
        if (present(layout)) layout = found%layout
    end function

    subroutine restore_int64(ctx, next_step, status)
        type(train_context), intent(in) :: ctx
        integer(c_int64_t), intent(out), optional :: next_step
        integer, intent(out), optional :: status
        integer(c_int64_t) :: step
        step = 0
        call give(c_state_restore(ctx%handle, step), status)
        if (present(next_step)) next_step = step
    end subroutine

    subroutine restore_int32(ctx, next_step, status)
        type(train_context), intent(in) :: ctx
        integer(c_int32_t), intent(out) :: next_step
        integer, intent(out), optional :: status
        integer(c_int64_t) :: wide
        call restore_int64(ctx, wide, status)
        next_step = int(min(wide, int(huge(next_step), c_int64_t)), c_int32_t)
    end subroutine

    subroutine save_int32(ctx, next_step, status)
        type(train_context), intent(in) :: ctx
        integer(c_int32_t), intent(in) :: next_step
        integer, intent(out), optional :: status
        call give(c_state_save(ctx%handle, int(next_step, c_int64_t)), status)
    end subroutine

    subroutine save_int64(ctx, next_step, status)
        type(train_context), intent(in) :: ctx
        integer(c_int64_t), intent(in) :: next_step
        integer, intent(out), optional :: status
        call give(c_state_save(ctx%handle, next_step), status)
    end subroutine

    subroutine save_if_due_int32(ctx, next_step, status)
        type(train_context), intent(in) :: ctx
        integer(c_int32_t), intent(in) :: next_step
        integer, intent(out), optional :: status
        call give(c_state_save_if_due(ctx%handle, int(next_step, c_int64_t)), status)
    end subroutine

    subroutine save_if_due_int64(ctx, next_step, status)
        type(train_context), intent(in) :: ctx
        integer(c_int64_t), intent(in) :: next_step
        integer, intent(out), optional :: status
        call give(c_state_save_if_due(ctx%handle, next_step), status)
    end subroutine

    subroutine train_state_fence(ctx, status)
        type(train_context), intent(in) :: ctx
        integer, intent(out), optional :: status
        call give(c_state_fence(ctx%handle), status)
    end subroutine

    subroutine train_state_wait(ctx, status)
        type(train_context), intent(in) :: ctx
        integer, intent(out), optional :: status
        call give(c_state_wait(ctx%handle), status)
    end subroutine

    subroutine train_state_check_replicas(ctx, status)
        type(train_context), intent(in) :: ctx
        integer, intent(out), optional :: status
        call give(c_state_check_replicas(ctx%handle), status)
    end subroutine

    ! ---- The rest of a data-parallel loop. Parts, offsets, positions and samples count from 0 ----

    subroutine shard_int64(count, part, parts, offset, extent)
        integer(c_int64_t), intent(in) :: count
        integer, intent(in) :: part, parts
        integer(c_int64_t), intent(out) :: offset, extent
        call c_shard(count, int(part, c_int), int(parts, c_int), offset, extent)
    end subroutine

    subroutine shard_int32(count, part, parts, offset, extent)
        integer(c_int32_t), intent(in) :: count
        integer, intent(in) :: part, parts
        integer(c_int32_t), intent(out) :: offset, extent
        integer(c_int64_t) :: wide_offset, wide_extent
        call shard_int64(int(count, c_int64_t), part, parts, wide_offset, wide_extent)
        offset = int(wide_offset, c_int32_t)
        extent = int(wide_extent, c_int32_t)
    end subroutine

    integer(c_int64_t) function sample_at_int64(seed, count, position) result(sample)
        integer(c_int64_t), intent(in) :: seed, count, position
        sample = c_sample_at(seed, count, position)
    end function

    ! Positions outgrow 32 bits long before counts do.
    integer(c_int32_t) function sample_at_wide_position(seed, count, position) result(sample)
        integer(c_int32_t), intent(in) :: seed, count
        integer(c_int64_t), intent(in) :: position
        sample = int(c_sample_at(int(seed, c_int64_t), int(count, c_int64_t), position), c_int32_t)
    end function

    integer(c_int32_t) function sample_at_int32(seed, count, position) result(sample)
        integer(c_int32_t), intent(in) :: seed, count, position
        sample = sample_at_wide_position(seed, count, int(position, c_int64_t))
    end function

    ! The shares are of items of `item_size` elements, 1 by default: size(a, 1) for a's columns.
    subroutine allgather_any(ctx, data, bits, item_size, status)
        type(train_context), intent(in) :: ctx
        type(*), intent(inout), contiguous, target :: data(..)
        integer, intent(in) :: bits
        integer, intent(in), optional :: item_size
        integer, intent(out), optional :: status
        integer(c_int64_t) :: elements, each, items
        elements = size(data, kind=c_int64_t)
        each = max(given_or(item_size, 1), 0)
        items = elements / max(each, 1_c_int64_t)
        if (items * each /= elements) then
            write (error_unit, '(a)') "libtrain: train_allgather: item_size does not divide data"
            items = -1 ! which fails the call on every rank
        end if
        call give(c_allgather(ctx%handle, c_loc(data), items, int(each * bits / 8, c_size_t)), &
                  status)
    end subroutine

    subroutine allgather_real32(ctx, data, item_size, status)
        type(train_context), intent(in) :: ctx
        real(c_float), intent(inout), contiguous, target :: data(..)
        integer, intent(in), optional :: item_size
        integer, intent(out), optional :: status
        call allgather_any(ctx, data, storage_size(data), item_size, status)
    end subroutine

    subroutine allgather_real64(ctx, data, item_size, status)
        type(train_context), intent(in) :: ctx
        real(c_double), intent(inout), contiguous, target :: data(..)
        integer, intent(in), optional :: item_size
        integer, intent(out), optional :: status
        call allgather_any(ctx, data, storage_size(data), item_size, status)
    end subroutine

    subroutine allgather_int8(ctx, data, item_size, status)
        type(train_context), intent(in) :: ctx
        integer(c_int8_t), intent(inout), contiguous, target :: data(..)
        integer, intent(in), optional :: item_size
        integer, intent(out), optional :: status
        call allgather_any(ctx, data, storage_size(data), item_size, status)
    end subroutine

    subroutine allgather_int16(ctx, data, item_size, status)
        type(train_context), intent(in) :: ctx
        integer(c_int16_t), intent(inout), contiguous, target :: data(..)
        integer, intent(in), optional :: item_size
        integer, intent(out), optional :: status
        call allgather_any(ctx, data, storage_size(data), item_size, status)
    end subroutine

    subroutine allgather_int32(ctx, data, item_size, status)
        type(train_context), intent(in) :: ctx
        integer(c_int32_t), intent(inout), contiguous, target :: data(..)
        integer, intent(in), optional :: item_size
        integer, intent(out), optional :: status
        call allgather_any(ctx, data, storage_size(data), item_size, status)
    end subroutine

    subroutine allgather_int64(ctx, data, item_size, status)
        type(train_context), intent(in) :: ctx
        integer(c_int64_t), intent(inout), contiguous, target :: data(..)
        integer, intent(in), optional :: item_size
        integer, intent(out), optional :: status
        call allgather_any(ctx, data, storage_size(data), item_size, status)
    end subroutine

    subroutine train_reduce_scatter(ctx, data, how, status)
        type(train_context), intent(in) :: ctx
        real(c_float), intent(inout), contiguous, target :: data(..)
        integer, intent(in) :: how
        integer, intent(out), optional :: status
        call give(c_reduce_scatter_float(ctx%handle, c_loc(data), size(data, kind=c_int64_t), &
                                         int(how, c_int)), status)
    end subroutine

    subroutine allreduce_metric_real64(ctx, name, value, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        real(c_double), intent(out) :: value
        integer, intent(out), optional :: status
        character(name_room, c_char) :: ended
        call end_name(name, ended)
        call give(c_allreduce_metric(ctx%handle, ended, value), status)
    end subroutine

    subroutine allreduce_metric_real32(ctx, name, value, status)
        type(train_context), intent(in) :: ctx
        character(*), intent(in) :: name
        real(c_float), intent(out) :: value
        integer, intent(out), optional :: status
        real(c_double) :: wide
        call allreduce_metric_real64(ctx, name, wide, status)
        value = real(wide, c_float)
    end subroutine

    ! An integer handle: with mpi_f08, assign it to comm%mpi_val.
    integer function train_get_comm(ctx)
        type(train_context), intent(in) :: ctx
        train_get_comm = c_get_fortran_comm(ctx%handle)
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
