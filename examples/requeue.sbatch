#!/bin/bash
# Trains across as many Slurm time slots as it takes:  sbatch requeue.sbatch ./fashion_mnist
#
# Before the time limit, or on preemption, the program saves and trainrun exits with 75. The job
# then goes back in the queue under the same id, which is how --resume-same finds its trial.
#
#SBATCH --ntasks=2
#SBATCH --time=1:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# Slurm signals this shell too. If it died of that, the job would end before the save did.
trap : TERM USR1

trainrun --resume-same --checkpoint-every 10m --keep 2 --max-restarts 3 "$@"
status=$?

# A job that was cancelled, or that Slurm is requeueing itself, is no longer RUNNING.
if ((status == 75)) && [[ $(squeue --noheader --format=%T --jobs "$SLURM_JOB_ID") == RUNNING ]]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
