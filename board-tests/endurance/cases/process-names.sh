# The same as processes.sh, where no two processes have the same name.
. "$ROOT/board-tests/endurance/churn.sh"
churn_through 'Short-lived processes that each take a name of their own.'
