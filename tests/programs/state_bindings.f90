! Keeps the same state as state_bindings.cpp, so that either resumes from the other.
module inverted_device
    use, intrinsic :: iso_c_binding
    implicit none
contains
    ! The "device" holds each byte inverted, so a copy that goes round this function shows.
    integer(c_int) function copy_inverted(to, from, bytes, to_host, user) bind(c)
        type(c_ptr), value :: to, from, user
        integer(c_size_t), value :: bytes
        logical(c_bool), value :: to_host
        integer(c_int8_t), pointer :: written(:), given(:), masks(:)
        call c_f_pointer(to, written, [bytes])
        call c_f_pointer(from, given, [bytes])
        call c_f_pointer(user, masks, [2])
        written = ieor(given, masks(merge(1, 2, to_host)))
        copy_inverted = 0
    end function
end module

program state_bindings
    use, intrinsic :: iso_fortran_env, only: int8, int16, int64, real32, real64
    use inverted_device
    use mpi_f08
    use train
    implicit none

    type model
        real(real32), allocatable :: columns(:, :) ! this rank's, of 5 columns of 3
        real(real64) :: cube(4, 3, 2)
        complex(real32) :: waves(2)
        integer(int16) :: halves(2)
        integer, allocatable :: history(:)
        integer(int64) :: count
        integer :: device, own = -1
        logical(c_bool) :: flag
    end type

    type(train_context) :: ctx
    type(model), target :: state
    integer(int8), target :: masks(2) = -1_int8
    integer :: rank, ranks, first, width, status, i

    ctx = train_get_context()
    rank = train_get_world_rank(ctx)
    ranks = train_get_world_size(ctx)
    call train_shard(5, rank, ranks, first, width)
    if (command_argument_count() > 0) then
        call make_mistakes()
    else
        call communicate()
        call resume_and_save()
    end if
    call train_finalize()

contains

    subroutine check(holds)
        logical, intent(in) :: holds
        if (.not. holds) error stop "a check failed: "//train_last_error()
    end subroutine

    type(model) function model_at(step) result(made)
        integer, intent(in) :: step
        allocate (made%columns(3, width), made%history(step))
        made%columns = reshape([(real(step * i), i=3 * first, 3 * (first + width) - 1)], [3, width])
        made%cube = reshape([(step * i, i=0, 23)], [4, 3, 2])
        made%waves = [cmplx(1, step), cmplx(3, 4)]
        made%halves = int([int(z"3f80"), step], int16)
        made%history = step
        made%count = step * 5000000000_int64
        made%device = not(step)
        made%flag = step > 0
    end function

    subroutine add()
        call train_state_add(ctx, "rows", state%columns, whole_shape=[3_int64, 5_int64], offset=[0, first])
        call train_state_add(ctx, "cube  ", state%cube, fenced=.true.)
        call train_state_add(ctx, "waves", state%waves)
        call train_state_add(ctx, "halves", state%halves, dtype=TRAIN_BF16)
        call train_state_add(ctx, "history", state%history)
        call train_state_add(ctx, "count", state%count)
        call train_state_add(ctx, "flag", state%flag)
        call train_state_add(ctx, "device", state%device, copy=copy_inverted, user=c_loc(masks))
        call train_state_add(ctx, "own", state%own, layout=TRAIN_PER_RANK, optional=.true.)
    end subroutine

    ! The kinds that the C++ program does not have.
    subroutine add_others()
        integer(int8), target, save :: bytes(2, 2, 3) = reshape([(int(i, int8), i=1, 12)], [2, 2, 3])
        complex(real64), target, save :: field(5) = [(cmplx(i, -i, real64), i=1, 5)]
        logical, target, save :: switches(2) = [.true., .false.]
        integer(int16), target, save :: deep(4, 1, 3, 1, 1, 1, 1, 2)
        complex, target, save :: thin(0:0, 1, 1, 1, 1, 5:5, -1:0)
        integer, allocatable, target, save :: across(:, :) ! this rank's rows, of 5 rows of 2
        deep = reshape([(int(i, int16), i=0, 23)], shape(deep))
        thin = reshape([cmplx(1, 2), cmplx(3, 4)], shape(thin))
        allocate (across(first + 1:first + width, 2))
        do i = first + 1, first + width
            across(i, :) = 10 * i + [1, 2]
        end do
        call train_state_add(ctx, "deep", deep)
        call train_state_add(ctx, "thin", thin)
        call train_state_add(ctx, "across", across, [5, 2], [first, 0])
        call train_state_add(ctx, "bytes", bytes(:, :, 2:3))
        call train_state_add(ctx, "field", field(first + 1:first + width), [5], [first])
        call train_state_add(ctx, "switches", switches)
    end subroutine

    subroutine check_restored(expected)
        type(model), intent(in) :: expected
        call check(all(abs(state%columns - expected%columns) <= 0) .and. all(abs(state%cube - expected%cube) <= 0))
        call check(all(abs(state%waves - expected%waves) <= 0) .and. all(state%halves == expected%halves))
        call check(size(state%history) == size(expected%history))
        call check(all(state%history == expected%history) .and. state%count == expected%count)
        call check(state%device == expected%device .and. logical(state%flag .eqv. expected%flag))
    end subroutine

    subroutine resume_and_save()
        integer(int64), allocatable :: lengths(:)
        integer(int64) :: wide_step
        integer :: step, dtype, layout
        state = model_at(0)
        if (train_state_find(ctx, "history", lengths)) state%history = [(0, i=1, int(lengths(1)))]
        call add()
        call train_state_restore(ctx, step, status)
        call check(status == TRAIN_OK)
        call train_state_restore(ctx, wide_step)
        call train_state_restore(ctx, status=status)
        call check(status == TRAIN_OK .and. wide_step == step)
        call check(train_state_find(ctx, "cube", lengths, dtype, layout) .eqv. step > 0)
        if (step > 0) call check(all(lengths == [4, 3, 2]) .and. dtype == TRAIN_F64 .and. layout == TRAIN_REPLICATED)
        print '("step ", i0, " own ", i0)', step, state%own
        call check_restored(model_at(step))

        state = model_at(step + 1)
        state%own = 100 + rank
        call add()
        call add_others()
        call train_state_check_replicas(ctx, status)
        call check(status == TRAIN_OK)
        call train_state_save_if_due(ctx, step + 50)
        call train_state_wait(ctx)
        call train_state_save_if_due(ctx, wide_step + 51)
        call train_state_save(ctx, wide_step + 1)
        call train_state_fence(ctx)
        state%cube(4, 3, 2) = rank
        call train_state_wait(ctx, status)
        call check(status == TRAIN_OK)
        call train_state_check_replicas(ctx, status)
        call check(status == merge(TRAIN_ERR_STATE, TRAIN_OK, ranks > 1))
    end subroutine

    subroutine communicate()
        real(real32) :: sums(7), narrow
        real(real64) :: mean, grid(2, 7)
        integer(int64) :: offset, extent, longs(7)
        integer(int16) :: shorts(7)
        integer(int8) :: bytes(7)
        integer :: ints(2, 7), size_by_mpi
        call train_shard(7_int64, rank, ranks, offset, extent)
        sums = 1
        call train_reduce_scatter(ctx, sums, TRAIN_REDUCE_SUM)
        call train_allgather(ctx, sums)
        call check(all(nint(sums) == ranks))
        longs = [(merge(i, 0, i > offset .and. i <= offset + extent), i=1, 7)]
        shorts = int(longs, int16)
        bytes = int(longs, int8)
        ints = spread(int(longs), 1, 2)
        grid = ints
        call train_allgather(ctx, longs)
        call train_allgather(ctx, shorts)
        call train_allgather(ctx, bytes)
        call train_allgather(ctx, ints(2, :))
        call train_allgather(ctx, grid, item_size=2)
        call check(all(longs == [(i, i=1, 7)] .and. shorts == longs .and. bytes == longs))
        call check(all(ints(2, :) == longs) .and. all(nint(grid) == spread(longs, 1, 2)))
        call train_allgather(ctx, grid, item_size=merge(3, 2, rank == 0), status=status)
        call check(status == TRAIN_ERR_ARGUMENT)

        call train_log(ctx, "rank", real(2 * rank))
        call train_allreduce_metric(ctx, "rank", mean)
        call train_allreduce_metric(ctx, "rank  ", narrow)
        call check(nint(mean) == ranks - 1 .and. nint(narrow) == ranks - 1)
        call MPI_Comm_size(MPI_Comm(train_get_comm(ctx)), size_by_mpi)
        call check(size_by_mpi == ranks)
        call check(train_data_step(ctx, 7) == 7)
        call check(train_data_step(ctx, huge(offset)) == huge(offset))
        call check(train_sample_at(42, 60000, 1) == 4458)
        call check(train_sample_at(42, 60000, huge(offset)) == 27509)
        call check(train_sample_at(-1_int64, huge(offset), 0_int64) == 7504306270701758772_int64)
    end subroutine

    subroutine tell()
        call check(status == TRAIN_ERR_ARGUMENT)
        print '("refused: ", a)', train_last_error()
    end subroutine

    subroutine make_mistakes()
        real, target, save :: six(2, 3), deep(1, 1, 1, 1, 1, 1, 1, 2, 3)
        real, allocatable, target, save :: absent(:)
        type(model), target, save :: models(2)
        type particle
            complex :: wave
            real :: mass
        end type
        type wide_particle
            complex(real64) :: wave
            real(real64) :: mass
        end type
        type(particle), target, save :: particles(3), thin(1, 3)
        type(wide_particle), target, save :: wide(1, 1, 1, 1, 1, 1, 2)
        complex, target, save :: pairs(3)
        if (rank == 1) then
            call train_state_add(ctx, "row", six(1, :), status=status)
            call tell()
            call train_state_add(ctx, "backwards", six(2:1:-1, 1), status=status)
            call tell()
            call train_state_add(ctx, "members", models%count, status=status)
            call tell()
            call train_state_add(ctx, "waves", particles%wave, status=status)
            call tell()
            call train_state_add(ctx, "thin", thin%wave, status=status)
            call tell()
            call train_state_add(ctx, "wide", wide%wave, status=status)
            call tell()
            call train_state_add(ctx, "parts", pairs%re, status=status)
            call tell()
            call train_state_add(ctx, "absent", absent, status=status)
            call tell()
            call train_state_add(ctx, "six", six, dtype=TRAIN_F64, status=status)
            call tell()
            call train_state_add(ctx, "six", six, whole_shape=[2, 3], status=status)
            call tell()
            call train_state_add(ctx, "six", six, [6], [0], status=status)
            call tell()
            call train_state_add(ctx, "six", six, [2.0, 3.0], [0, 0], status=status)
            call tell()
            call train_state_add(ctx, "deep", deep, status=status)
            call tell()
        end if
        call train_state_save(ctx, 1, status)
        call check(status == TRAIN_ERR_ARGUMENT)
    end subroutine

end program
