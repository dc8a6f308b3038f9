"""What an evaluator's scores say: estimates, which answer to look at again, and the verdict. Nothing here runs one."""
