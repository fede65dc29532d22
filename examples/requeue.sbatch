#!/bin/bash
# Trains across as many Slurm time slots as it takes:  sbatch requeue.sbatch ./fashion_mnist
#
# Before the time limit, or on preemption, the program saves and trainrun exits with 75. The job
# then goes back in the queue under the same id, and --resume-same finds its trial.
#
#SBATCH --ntasks=2
#SBATCH --time=1:00:00
#SBATCH --requeue
#SBATCH --open-mode=append

# Slurm signals this shell too. If it died of that, the job would end before the save did.
trap : TERM USR1

trainrun --resume-same --checkpoint-every 10m --keep 2 --max-restarts 3 "$@"
status=$?

# The id of an array's last task is also that of the whole array.
job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}

# Any other status is an end, or a failure that another slot would only repeat. A job that was
# cancelled, or that Slurm is requeueing itself, is no longer RUNNING.
if ((status == 75)) && [[ $(squeue --noheader --format=%T --jobs "$job") == RUNNING ]]; then
    scontrol requeue "$job"
fi
exit "$status"
