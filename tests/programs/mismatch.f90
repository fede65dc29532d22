! Rank 1 gives another root in step 3, through the bindings that the argument names.
subroutine reduce_with_mpi(root)
    use mpi
    implicit none
    integer, intent(in) :: root
    integer :: error
    double precision :: own(2), total(2)
    own = 1
    call MPI_Reduce(own, total, 2, MPI_DOUBLE_PRECISION, MPI_SUM, root, MPI_COMM_WORLD, error)
    call MPI_Barrier(MPI_COMM_WORLD, error)
end subroutine

program mismatch
    use mpi_f08
    use train
    implicit none
    external :: reduce_with_mpi
    type(train_context) :: ctx
    character(8) :: bindings
    integer :: rank, step, root
    double precision :: own(2) = 1, total(2)

    call get_command_argument(1, bindings)
    ctx = train_get_context()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    do step = 0, 5
        call train_step(ctx, step)
        root = merge(1, 0, rank == 1 .and. step == 3)
        if (bindings == "mpi") then
            call reduce_with_mpi(root)
        else
            call MPI_Reduce(own, total, 2, MPI_DOUBLE_PRECISION, MPI_SUM, root, MPI_COMM_WORLD)
            call MPI_Barrier(MPI_COMM_WORLD)
        end if
    end do
end program
