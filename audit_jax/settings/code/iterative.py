"""Families whose programs never call themselves. A blank line parts a family's templates."""

FAMILIES = {
    "ends": """
        def f(a):
            s = a[0] {+|-|*} a[-1]
            return s {+|%} K

        def f(a):
            t = a[{1:|::-1}]
            return t[0] {+|-} K
    """,
    "closed_form": """
        def f(n):
            s = n * (n {+|-} 1) // 2
            return s {+|*|%} K
    """,
    "clamp": """
        def f(a):
            x = a[{0|-1}]
            if x {>|<} K:
                return K
            return x
    """,
    "rounds": """
        def f(n):
            s = {0|1}
            for i in range(K):
                s {+|-}= n * i
            return s

        def f(n):
            s = {0|1}
            for i in range(n):
                s {+|-}= K * i
            return s
    """,
    "sum_items": """
        def f(a):
            s = 0
            for x in a:
                s {+|-}= x {*|%} K
            return s

        def f(a):
            s = {0|1}
            for x in a[:K]:
                s {+|-}= x
            return s
    """,
    "count_above_mean": """
        def f(a):
            s = m = 0
            for x in a:
                s += x
            for y in a:
                m += y * len(a) {>|<|>=|<=} s
            return m
    """,
    "locate_extreme": """
        def f(a):
            s = a[0]
            for x in a:
                s = {max|min}(s, x)
            for i in range(len(a)):
                if a[i] == s:
                    return i
    """,
    "map_items": """
        def f(a):
            t = []
            for x in a:
                t.append(x {+|-|*} K)
            return t

        def f(a):
            for i in range(len(a)):
                a[i] {+|-|*}= K
            return a
    """,
    "partition": """
        def f(a):
            t = [x for x in a if x {<|==} K]
            r = [y for y in a if y > K]
            return {t + r|r + t}
    """,
    "histogram": """
        def f(a):
            t = [0] * K
            for x in a:
                t[x % K] += {1|x}
            return t

        def f(a):
            t = {}
            for x in a:
                t[x] = 0
            for y in a:
                t[y] += {1|y}
            return t
    """,
    "monotonic_stack": """
        def f(a):
            t = []
            for x in a:
                while t and t[-1] {<|>|<=|>=} x:
                    t.pop()
                t.append(x)
            return len(t)
    """,
    "probe": """
        def f(a):
            for i in range(len(a)):
                if a[i] {==|>|<} K:
                    return i
            return -1

        def f(a):
            i = 1
            while i < len(a):
                if a[i] {==|>|<} K:
                    return i
                i *= 2
            return -1
    """,
    "duplicate": """
        def f(a):
            t = {}
            for x in a:
                if x in t:
                    return x
                t[x] = {1|True}
            return -1

        def f(a):
            for i in range(len(a)):
                for j in range(i):
                    if a[i] == a[j]:
                        return {i|j}
            return -1
    """,
    "pair_with_target": """
        def f(a):
            for x in a:
                for y in a:
                    if x {+|*} y == K:
                        return True
            return False

        def f(a):
            for x in a:
                for j in range(K):
                    if x {+|*} j == K:
                        return True
            return False
    """,
    "all_pairs": """
        def f(a):
            s = 0
            for x in a:
                for y in a:
                    s += x {*|>|<} y
            return s

        def f(a):
            t = []
            for x in a:
                for y in a:
                    t.append(x {*|+|-} y)
            return t
    """,
    "triangle": """
        def f(n):
            t = []
            for i in range(n):
                t.append([{K|i}] * {i|n})
            return t
    """,
    "bubble_sort": """
        def f(a):
            for i in range(len(a)):
                for j in range(1, len(a)):
                    if a[j] {<|>} a[j - 1]:
                        a[j], a[j - 1] = a[j - 1], a[j]
            return a
    """,
    "insertion_sort": """
        def f(a):
            t = []
            for x in a:
                i = 0
                while i < len(t) and t[i] {<|>|<=|>=} x:
                    i += 1
                t = t[:i] + [x] + t[i:]
            return t
    """,
    "gnome_sort": """
        def f(a):
            i = 0
            while i < len(a):
                if i and a[i] {<|>} a[i - 1]:
                    a[i], a[i - 1] = a[i - 1], a[i]
                    i -= 2
                i += 1
            return a
    """,
    "binary_digits": """
        def f(n):
            s = {0|K}
            while n > {0|1}:
                s += n % 2
                n {//= 2|>>= 1}
            return s

        def f(n):
            t = []
            while n > {0|1}:
                t.append(n {% 2|& 1})
                n {//= 2|>>= 1}
            return t
    """,
    "digits_of_range": """
        def f(n):
            s = {0|K}
            for i in range(n):
                while i:
                    s += {1|i % 2}
                    i {//= 2|>>= 1}
            return s
    """,
    "strides": """
        def f(a):
            s, j = 0, 1
            while j < len(a):
                for x in a:
                    s {+|-}= x {%|*} j
                j *= 2
            return s

        def f(a):
            s, j = 0, 1
            while j < len(a):
                s {+|-}= a[j] {%|*} K
                j *= 2
            return s
    """,
    "powers": """
        def f(n):
            t, j = [], 1
            while j < n:
                t.append(j)
                j *= 2
            s = 0
            for x in t:
                s {+|-}= x {%|*} K
            return s
    """,
    "bit_masks": """
        def f(n):
            s = 0
            for i in range(1 << n):
                s += i {%|&} K {==|>} 0
            return s
    """,
    "prefix_sums": """
        def f(a):
            t = [{0|K}]
            for x in a:
                t.append(t[-1] {+|-} x)
            return t

        def f(a):
            for i in range(1, len(a)):
                a[i] {+|-}= a[i - 1]
            return {a|a[-1]}
    """,
    "recurrence_total": """
        def f(n):
            t = [K]
            for i in range(n):
                t.append(t[i] {+|-} i)
            s = 0
            for x in t:
                s {+|-}= x
            return s
    """,
    "power_of_two_jumps": """
        def f(n):
            t = [{1|K}] * n
            for i in range(n):
                j = 1
                while j <= i:
                    t[i] += t[i - j]
                    j *= 2
            return {t|t[-1]}
    """,
    "longest_chain": """
        def f(a):
            t = [1] * len(a)
            for i in range(len(a)):
                for j in range(i):
                    if a[j] {<|>} a[i]:
                        t[i] = max(t[i], t[j] + 1)
            return max(t)
    """,
    "grid_paths": """
        def f(n):
            t = [[{1|K}] * n for j in range(n)]
            for i in range(1, n):
                for j in range(1, n):
                    t[i][j] = t[i - 1][j] + t[i][j - 1]
            return t

        def f(n):
            t = [{1|K}] * n
            for i in range(1, n):
                for j in range(1, n):
                    t[j] += t[j - 1]
            return t[-1]
    """,
}
