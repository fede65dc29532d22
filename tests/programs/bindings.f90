! Uses every procedure of the module, with the program's own MPI, on ranks 1 and up.
program bindings
    use, intrinsic :: iso_fortran_env, only: int8, int64, real32, real64
    use mpi_f08
    use train
    implicit none

    type(train_context) :: ctx
    type(MPI_Comm) :: comm
    character(:), allocatable :: dir, any_length
    character(12) :: optimizer = "sgd", padded = "padded"
    character(2) :: short = "ab"
    real(real32) :: rate = 0.1, grid(2, 3)
    real(real64) :: decay = 0, one = 1
    integer :: launched, rank, layers = 2, wide = 7, status, step, first
    integer(int64) :: big = 0
    logical :: shuffle = .false.

    call train_init(comm=0, status=status)
    call check(status == TRAIN_ERR_STATE)
    call check(index(train_last_error(), "MPI_Init") > 0)
    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, launched)
    call MPI_Comm_split(MPI_COMM_WORLD, merge(MPI_UNDEFINED, 0, launched == 0), 0, comm)
    call train_init(comm%mpi_val, trial="named  ", metadata='{"a":1}', keep=1, resume=.true.)
    ctx = train_get_context()
    call check(train_is_valid(ctx))
    if (launched > 0) call work()
    call MPI_Finalize()

contains

    subroutine check(holds)
        logical, intent(in) :: holds
        if (.not. holds) error stop "a check failed"
    end subroutine

    subroutine work()
        rank = train_get_world_rank(ctx)
        print '(6(i0, 1x), 5(a, 1x))', rank, train_get_world_size(ctx), train_get_local_rank(ctx), &
            train_get_local_world_size(ctx), train_get_node_rank(ctx), train_get_node_count(ctx), &
            train_get_experiment_name(ctx), train_get_trial_name(ctx), train_get_trial_id(ctx), &
            train_get_trial_dir(ctx), train_get_metadata(ctx)
        call read_parameters()
        call communicate()
        call train_get_checkpoint(ctx, dir, first)
        print '("start ", i0, 1x, i0, 1x, l1)', first, train_get_checkpoint_world_size(ctx), dir /= ""
        call train_set_total_steps(ctx, first + 3)
        call train_set_reduction(ctx, "total", TRAIN_REDUCE_SUM)
        call train_describe_metric(ctx, "total", "items", TRAIN_HIGHER_IS_BETTER, "A count")
        do step = first, first + 2
            call train_step(ctx, step)
            call log_values()
            call train_checkpoint_begin(ctx, step + 1, dir)
            call train_checkpoint_commit(ctx, rank == 0 .or. step /= 1, status)
            call check(status == merge(TRAIN_ERR_REJECTED, TRAIN_OK, step == 1))
            call check(.not. train_should_stop(ctx))
            call check(.not. train_should_checkpoint(ctx))
        end do
        call check(train_get_stop_reason(ctx) == TRAIN_STOP_NONE)
        call train_log(ctx, repeat("x", 256), one, status)
        call check(status == TRAIN_ERR_ARGUMENT)
        if (command_argument_count() > 0 .and. rank == 1) call train_fail(ctx, "as asked  ")
    end subroutine

    subroutine read_parameters()
        call train_param(ctx, "lr", rate)
        call train_param(ctx, "decay", decay)
        call train_param(ctx, "layers", layers)
        call train_param(ctx, "big", big)
        call train_param(ctx, "shuffle", shuffle)
        call train_param(ctx, "optimizer", optimizer)
        call check(abs(rate - 0.1) <= 0 .and. decay > 0.2 .and. layers == 5 .and. shuffle)
        call check(big == 5000000000_int64 .and. optimizer == "adam")
        call train_param(ctx, "big", wide, status)
        call check(status == TRAIN_ERR_TYPE .and. wide == 7)
        call train_param(ctx, "optimizer", short, status)
        call check(status == TRAIN_ERR_TYPE .and. short == "ab")
        any_length = "ab"
        call train_param_string(ctx, "optimizer", any_length)
        call check(any_length == "adam" .and. len(any_length) == 4)
        call read_lists()
    end subroutine

    subroutine read_lists()
        real(real32), allocatable :: betas(:)
        real(real64), allocatable :: none(:)
        integer, allocatable :: widths(:)
        integer(int64), allocatable :: bigs(:)
        character(3), allocatable :: tags(:)
        character(2), allocatable :: short_tags(:)
        allocate (betas, source=[0.1, 0.2])
        call train_param(ctx, "betas", betas)
        call train_param(ctx, "none", none)
        call train_param(ctx, "widths", widths)
        call check(size(betas) == 2 .and. size(none) == 0 .and. size(widths) == 3)
        call check(abs(betas(2) - 0.2) <= 0 .and. all(widths == [3, 4, 5]))
        call train_param(ctx, "big", bigs)
        call train_param(ctx, "big", widths, status)
        call check(all(bigs == [5000000000_int64]) .and. status == TRAIN_ERR_TYPE .and. size(widths) == 3)
        call train_param(ctx, "tags", tags)
        call check(size(tags) == 2 .and. all(tags == ["a  ", "b c"]))
        allocate (short_tags, source=["xy"])
        call train_param(ctx, "tags", short_tags, status)
        call check(status == TRAIN_ERR_TYPE .and. size(short_tags) == 1 .and. short_tags(1) == "xy")
    end subroutine

    subroutine communicate()
        grid = real(rank + 1)
        call train_allreduce(ctx, grid(1, :), TRAIN_REDUCE_SUM)
        call train_broadcast(ctx, grid(2, :), 1)
        call check(all(nint(grid(1, :)) == 3) .and. all(nint(grid(2, :)) == 2))
        decay = rank
        call train_broadcast(ctx, decay, 1)
        call train_allreduce(ctx, decay, TRAIN_REDUCE_SUM)
        call check(nint(decay) == 2)
        call train_barrier(ctx)
    end subroutine

    subroutine log_values()
        call train_span_begin(ctx, "wait", kind=TRAIN_SPAN_INPUT, level=2)
        call train_instant(ctx, "mark")
        call train_counter(ctx, "queue", one)
        call train_span_end(ctx)
        call MPI_Barrier(comm)
        call train_log(ctx, padded, real(step))
        call train_log(ctx, "total", one)
        call train_log_weighted(ctx, "mean", real(rank), real(1 + 2 * rank))
        call train_log_histogram(ctx, "grid", grid)
        call train_log_histogram(ctx, "pair", [one, decay])
        call train_log_text(ctx, "note", "hello")
        call train_log_image(ctx, "picture", reshape([-1_int8], [3, 4, 2], pad=[7_int8]))
        call train_flush(ctx)
    end subroutine

end program
