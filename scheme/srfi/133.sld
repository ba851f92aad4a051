;;; (srfi 133): the vector library.
;;;
;;; Several vectors are walked in step, to the end of the shortest. RANGE is an optional start and
;;; end.
(define-library (srfi 133)
  (export make-vector vector vector-unfold vector-unfold-right vector-copy vector-reverse-copy
          vector-append vector-concatenate vector-append-subvectors
          vector? vector-empty? vector= vector-ref vector-length
          vector-fold vector-fold-right vector-map vector-map! vector-for-each vector-count
          vector-cumulate vector-index vector-index-right vector-skip vector-skip-right
          vector-binary-search vector-any vector-every vector-partition
          vector-set! vector-swap! vector-fill! vector-reverse! vector-copy! vector-reverse-copy!
          vector-unfold! vector-unfold-right!
          vector->list reverse-vector->list list->vector reverse-list->vector
          vector->string string->vector)
  (import (scheme base) (weft base arguments))
  (begin
    ;;; Making vectors

    (define (unfold! procedure items first stop step seeds)
      (cond ((null? seeds)
             (do ((i first (+ i step))) ((= i stop))
               (vector-set! items i (procedure i))))
            ((null? (cdr seeds))
             (let loop ((i first) (seed (car seeds)))
               (unless (= i stop)
                 (let-values (((item next) (procedure i seed)))
                   (vector-set! items i item)
                   (loop (+ i step) next)))))
            ((not (= first stop))
             (let-values (((item . seeds) (apply procedure first seeds)))
               (vector-set! items first item)
               (unfold! procedure items (+ first step) stop step seeds)))))

    (define (vector-unfold procedure size . seeds)
      "Return a vector of SIZE elements, made from the left.
PROCEDURE takes an index and the SEEDS, and returns the element and the next seeds.
(vector-unfold square 4) => #(0 1 4 9)"
      (let ((items (make-vector (check-count 'vector-unfold size))))
        (unfold! procedure items 0 size 1 seeds)
        items))

    (define (vector-unfold-right procedure size . seeds)
      "Like vector-unfold, but make the elements from the right."
      (let ((items (make-vector (check-count 'vector-unfold-right size))))
        (unfold! procedure items (- size 1) -1 -1 seeds)
        items))

    (define (vector-unfold! procedure items start end . seeds)
      "Like vector-unfold, but store the elements in ITEMS from START to before END."
      (check-range 'vector-unfold! start end (check-vector 'vector-unfold! items))
      (unfold! procedure items start end 1 seeds))

    (define (vector-unfold-right! procedure items start end . seeds)
      "Like vector-unfold-right, but store the elements in ITEMS from before END down to START."
      (check-range 'vector-unfold-right! start end (check-vector 'vector-unfold-right! items))
      (unfold! procedure items (- end 1) (- start 1) -1 seeds))

    (define (reversed who items range)
      (let-range who range (start end (check-vector who items))
        (let ((copy (vector-copy items start end)))
          (vector-reverse! copy)
          copy)))

    (define (vector-reverse-copy items . range)
      "Return a new vector of the elements of ITEMS within RANGE, last first."
      (reversed 'vector-reverse-copy items range))

    (define (vector-concatenate vectors)
      "Return a new vector of the elements of each vector in the list VECTORS."
      (let* ((sizes (map (lambda (items) (check-vector 'vector-concatenate items))
                         (check-list 'vector-concatenate vectors)))
             (result (make-vector (do ((rest sizes (cdr rest)) (total 0 (+ total (car rest))))
                                      ((null? rest) total)))))
        (do ((rest vectors (cdr rest)) (at 0 (+ at (vector-length (car rest)))))
            ((null? rest) result)
          (vector-copy! result at (car rest)))))

    (define (vector-append-subvectors . parts)
      "Return a new vector of the elements of each part. A part is a vector, a start and an end."
      (vector-concatenate
       (let loop ((rest parts))
         (cond ((null? rest) '())
               ((and (pair? (cdr rest)) (pair? (cddr rest)))
                (cons (vector-copy (car rest) (cadr rest) (car (cddr rest)))
                      (loop (cdr (cddr rest)))))
               (else (reject 'vector-append-subvectors "a vector, a start and an end" rest))))))

    (define (reverse-vector->list items . range)
      "Return a list of the elements of ITEMS within RANGE, last first."
      (vector->list (reversed 'reverse-vector->list items range)))

    (define (reverse-list->vector items)
      "Return a vector of the elements of the list ITEMS, last first."
      (list->vector (reverse (check-list 'reverse-list->vector items))))

    ;;; Predicates

    (define (vector-empty? items)
      "Return whether the vector ITEMS has no elements."
      (= (check-vector 'vector-empty? items) 0))

    (define (vector= same? . vectors)
      "Return whether VECTORS have one length, and SAME? holds between their elements in step."
      (let loop ((rest vectors))
        (or (null? rest)
            (null? (cdr rest))
            (and (= (check-vector 'vector= (car rest)) (check-vector 'vector= (cadr rest)))
                 (let ((left (car rest)) (right (cadr rest)))
                   (let next ((i 0))
                     (or (= i (vector-length left))
                         (and (same? (vector-ref left i) (vector-ref right i)) (next (+ i 1))))))
                 (loop (cdr rest))))))

    ;;; Iteration

    (define (vector-fold kons knil items . others)
      "Call KONS on the result so far, which starts as KNIL, and each element of the vectors."
      (vectors-in-step (size call) ('vector-fold items others)
        (do ((i 0 (+ i 1)) (result knil (call kons i result))) ((= i size) result))))

    (define (vector-fold-right kons knil items . others)
      "Like vector-fold, but start from the last element."
      (vectors-in-step (size call) ('vector-fold-right items others)
        (do ((i (- size 1) (- i 1)) (result knil (call kons i result))) ((< i 0) result))))

    (define (vector-map! procedure items . others)
      "Like vector-map, but store the results in ITEMS."
      (vectors-in-step (size call) ('vector-map! items others)
        (do ((i 0 (+ i 1))) ((= i size))
          (vector-set! items i (call procedure i)))))

    (define (vector-count wanted? items . others)
      "Return at how many indices the elements of the vectors satisfy WANTED?."
      (vectors-in-step (size call) ('vector-count items others)
        (do ((i 0 (+ i 1)) (total 0 (if (call wanted? i) (+ total 1) total))) ((= i size) total))))

    (define (vector-cumulate kons knil items)
      "Return a vector of the successive results of vector-fold.
(vector-cumulate + 0 #(1 2 3)) => #(1 3 6)"
      (let ((results (make-vector (check-vector 'vector-cumulate items))))
        (let loop ((i 0) (previous knil))
          (if (< i (vector-length items))
              (let ((result (kons previous (vector-ref items i))))
                (vector-set! results i result)
                (loop (+ i 1) result))
              results))))

    ;;; Searching

    ;; The first index, from the left or the right, where the truth of TEST's result is WANTED.
    (define (search who test wanted from-left? items others)
      (vectors-in-step (size call) (who items others)
        (let ((stop (if from-left? size -1)) (step (if from-left? 1 -1)))
          (let loop ((i (if from-left? 0 (- size 1))))
            (cond ((= i stop) #f)
                  ((if (call test i) wanted (not wanted)) i)
                  (else (loop (+ i step))))))))

    (define (vector-index wanted? items . others)
      "Return the first index where the elements of the vectors satisfy WANTED?, or #f."
      (search 'vector-index wanted? #t #t items others))

    (define (vector-index-right wanted? items . others)
      "Return the last index where the elements of the vectors satisfy WANTED?, or #f."
      (search 'vector-index-right wanted? #t #f items others))

    (define (vector-skip unwanted? items . others)
      "Return the first index where the elements of the vectors do not satisfy UNWANTED?, or #f."
      (search 'vector-skip unwanted? #f #t items others))

    (define (vector-skip-right unwanted? items . others)
      "Return the last index where the elements of the vectors do not satisfy UNWANTED?, or #f."
      (search 'vector-skip-right unwanted? #f #f items others))

    (define (vector-binary-search items value compare)
      "Return an index of VALUE in the sorted vector ITEMS, or #f.
COMPARE takes an element and VALUE, and returns a number that is negative, zero or positive."
      (let loop ((start 0) (end (check-vector 'vector-binary-search items)))
        (and (< start end)
             (let* ((middle (quotient (+ start end) 2))
                    (order (compare (vector-ref items middle) value)))
               (cond ((< order 0) (loop (+ middle 1) end))
                     ((> order 0) (loop start middle))
                     (else middle))))))

    ;; CONNECTIVE is `or' or `and'. The call on the last elements is a tail call.
    (define-syntax quantify
      (syntax-rules ()
        ((_ who connective test items others)
         (vectors-in-step (size call) (who items others)
           (let loop ((i 0))
             (cond ((= i size) (connective))
                   ((= i (- size 1)) (call test i))
                   (else (connective (call test i) (loop (+ i 1))))))))))

    (define (vector-any test items . others)
      "Return the first true result of TEST on the elements of the vectors, or #f."
      (quantify 'vector-any or test items others))

    (define (vector-every test items . others)
      "Return #f if TEST does on any elements of the vectors, or else its last result."
      (quantify 'vector-every and test items others))

    (define (vector-partition wanted? items)
      "Return two values: a vector of the elements of ITEMS with those that satisfy WANTED? first,
and how many those are."
      (let* ((size (check-vector 'vector-partition items))
             (result (make-vector size)))
        (let loop ((i 0) (front 0) (back size))
          (cond ((= i size)
                 (vector-reverse! result front size)
                 (values result front))
                ((wanted? (vector-ref items i))
                 (vector-set! result front (vector-ref items i))
                 (loop (+ i 1) (+ front 1) back))
                (else (vector-set! result (- back 1) (vector-ref items i))
                      (loop (+ i 1) front (- back 1)))))))

    ;;; Mutation

    (define (vector-swap! items i j)
      "Exchange the elements of ITEMS at the indices I and J."
      (let ((first (vector-ref items i)) (second (vector-ref items j)))
        (vector-set! items i second)
        (vector-set! items j first)))

    (define (vector-reverse! items . range)
      "Reverse the order of the elements of ITEMS within RANGE."
      (let-range 'vector-reverse! range (start end (check-vector 'vector-reverse! items))
        (do ((i start (+ i 1)) (j (- end 1) (- j 1))) ((>= i j))
          (vector-swap! items i j))))

    (define (vector-reverse-copy! to at from . range)
      "Copy the elements of FROM within RANGE into TO from index AT on, last first."
      (vector-copy! to at (reversed 'vector-reverse-copy! from range)))))
