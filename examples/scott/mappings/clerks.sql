/*
target = "dw.clerk"

[options]
truncate = true
*/
select empno, ename, hiredate, sal
from files.emp
where job = 'CLERK' and sal < #MAX_SAL
