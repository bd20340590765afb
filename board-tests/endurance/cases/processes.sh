# Memory stays flat through 100,000 short-lived processes, whose IDs are reused.
# One in ten executes a program: emulating that takes much longer than the rest of its life.
. "$ROOT/board-tests/endurance/churn.sh"
churn_through 'Short-lived processes, of which one in ten executes a program.' 10
