"""Families with a template that calls itself. A blank line parts a family's templates."""

FAMILIES = {
    "countdown": """
        def f(n):
            if n {==|<=} 0:
                return {1|K}
            return n {*|+} f(n - 1)
    """,
    "fold": """
        def f(a, i=0):
            if i == len(a):
                return {0|K}
            return a[i] {+|-} f(a, i + 1)

        def f(a):
            if not a:
                return {0|K}
            return a[0] {+|-} f(a[1:])
    """,
    "build_list": """
        def f(n):
            if n == 0:
                return []
            t = f(n - 1)
            t.append(n {*|+|%} K)
            return t

        def f(n):
            if n == 0:
                return []
            return f(n - 1) + [n {*|+|%} K]
    """,
    "exchange_sort": """
        def f(a, i=0):
            if i == len(a):
                return a
            for j in range(i):
                if a[i] {<|>} a[j]:
                    a[i], a[j] = a[j], a[i]
            return f(a, i + 1)

        def f(a):
            for i in range(len(a)):
                for j in range(i):
                    if a[i] {<|>} a[j]:
                        a[i], a[j] = a[j], a[i]
            return a
    """,
    "quicksort": """
        def f(a):
            if not a:
                return []
            m = a.pop()
            t = [x for x in a if x < m]
            r = [x for x in a if x >= m]
            return {f(t) + [m] + f(r)|f(r) + [m] + f(t)}
    """,
    "bisection": """
        def f(a):
            l, h = 0, len(a)
            while l < h:
                m = (l + h) // 2
                if a[m] {<|<=} K:
                    l = m + 1
                else:
                    h = m
            return l

        def f(a):
            m = len(a) // 2
            if m == 0:
                return a[0]
            return f(a[:m] if a[m] {>|>=} K else a[m:])
    """,
    "fast_power": """
        def f(n):
            if n {== 0|< 1}:
                return 1
            s = f(n {// 2|>> 1})
            return s * s * (K if n % 2 else 1)

        def f(n):
            s, x = 1, K
            while n:
                if n {% 2|& 1}:
                    s *= x
                x *= x
                n {//= 2|>>= 1}
            return s
    """,
    "ruler": """
        def f(n):
            if n {< 2|<= 1}:
                return K
            return n {%|*} K + f(n {// 2|>> 1})
    """,
    "split_and_combine": """
        def f(n):
            if n < 2:
                return K
            m = n {// 2|>> 1}
            return f(m) {+|*} f(n - m)

        def f(a):
            if len(a) == 1:
                return a[0] {+|%} K
            m = len(a) // 2
            return {max|min}(f(a[:m]), f(a[m:]))
    """,
    "split_and_scan": """
        def f(n):
            if n < 2:
                return {0|1}
            s = f(n // 2) + f(n - n // 2)
            for i in range(n):
                s += i {%|*} K
            return s
    """,
    "fibonacci": """
        def f(n):
            if n {<|<=} 2:
                return {n|K}
            return f(n - 1) + f(n - 2)

        def f(n, t={}):
            if n not in t:
                t[n] = {n|K} if n {<|<=} 2 else f(n - 1) + f(n - 2)
            return t[n]

        def f(n):
            t = [{0|1}, K]
            for i in range(n):
                t.append(t[-1] + t[-2])
            return t[n]
    """,
    "subset_sums": """
        def f(a, i=0, s=0):
            if i == len(a):
                return s {==|>} K
            return f(a, i + 1, s) + f(a, i + 1, s + a[i])

        def f(a, s=0):
            if not a:
                return s {==|>} K
            return f(a[1:], s) + f(a[1:], s + a[0])
    """,
    "towers": """
        def f(n):
            if n {==|<=} {0|1}:
                return {n|1}
            return f(n - 1) + K + f(n - 1)
    """,
    "compositions": """
        def f(n):
            s = {1|K}
            for i in range(n):
                s {+|-}= f(i)
            return s
    """,
}
