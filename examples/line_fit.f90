! Fits a line to points that are shared out among the ranks, and survives being stopped:
!     trainrun -n 2 --resume-same ./line_fit_fortran
program line_fit
    use, intrinsic :: iso_fortran_env, only: int64, real64
    use train
    implicit none

    integer, parameter :: points = 100
    type(train_context) :: ctx
    real(real64) :: rate = 0.5_real64, line(2) = 0 ! slope and intercept
    integer(int64) :: steps = 300, first, step
    character(:), allocatable :: dir
    logical :: stopping, due
    integer :: status

    ctx = train_get_context()
    if (.not. train_is_valid(ctx)) error stop 1
    call train_param(ctx, "lr", rate)
    call train_param(ctx, "steps", steps)

    call train_get_checkpoint(ctx, dir, first)
    if (dir /= "") call load()
    do step = first, steps - 1
        call train_step(ctx, step)
        call learn()
        ! Both are collective, so neither may be left to an .or. that could skip it.
        stopping = train_should_stop(ctx)
        due = train_should_checkpoint(ctx)
        if (due .or. stopping .or. step + 1 == steps) call save()
        if (stopping) exit
    end do
    if (train_get_world_rank(ctx) == 0) print '("y = ", f8.6, " x + ", f8.6)', line
    call train_finalize(status)
    if (status /= TRAIN_OK) error stop 1

contains

    ! Learns from this rank's points of y = 3x + 1, and logs their loss.
    subroutine learn()
        real(real64) :: gradient(2), x, error
        integer :: point

        call train_span_begin(ctx, "learn")
        gradient = 0
        do point = train_get_world_rank(ctx), points - 1, train_get_world_size(ctx)
            x = real(point, real64) / points
            error = line(1) * x + line(2) - (3 * x + 1)
            gradient = gradient + 2 * error * [x, 1.0_real64] / points
            call train_log(ctx, "loss", error**2)
        end do
        call train_allreduce(ctx, gradient, TRAIN_REDUCE_SUM)
        line = line - rate * gradient
        call train_span_end(ctx)
    end subroutine

    subroutine save()
        integer :: file, failure

        call train_checkpoint_begin(ctx, step + 1, dir, status)
        if (status /= TRAIN_OK) return
        failure = 0
        if (train_get_world_rank(ctx) == 0) then
            open (newunit=file, file=dir//"/line", access="stream", iostat=failure)
            if (failure == 0) write (file, iostat=failure) line
            if (failure == 0) close (file, iostat=failure)
        end if
        call train_checkpoint_commit(ctx, failure == 0)
    end subroutine

    subroutine load()
        integer :: file

        open (newunit=file, file=dir//"/line", access="stream", action="read")
        read (file) line
        close (file)
    end subroutine

end program
