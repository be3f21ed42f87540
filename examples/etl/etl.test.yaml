cases:
  - name: a file is loaded, published once and archived
    fired: &file { file: { path: /inbox/monday.csv } }
    mocks: { split: { output: [a, b, c] } }
    expect: { path: [split, load, insert, insert, insert, publish, archive], outputs: { chunks: 3 } }

  - name: an empty file passes
    fired: *file
    expect: { path: [split, load, publish, archive], outputs: { chunks: 0 } }

  - name: twenty chunks load at a time, and one in a hundred may always fail
    fired: *file
    mocks:
      split:
        output:
          [
            0,
            1,
            2,
            3,
            4,
            5,
            6,
            7,
            8,
            9,
            10,
            11,
            12,
            13,
            14,
            15,
            16,
            17,
            18,
            19,
            20,
            21,
            22,
            23,
            24,
            25,
            26,
            27,
            28,
            29,
            30,
            31,
            32,
            33,
            34,
            35,
            36,
            37,
            38,
            39,
            40,
            41,
            42,
            43,
            44,
            45,
            46,
            47,
            48,
            49,
            50,
            51,
            52,
            53,
            54,
            55,
            56,
            57,
            58,
            59,
            60,
            61,
            62,
            63,
            64,
            65,
            66,
            67,
            68,
            69,
            70,
            71,
            72,
            73,
            74,
            75,
            76,
            77,
            78,
            79,
            80,
            81,
            82,
            83,
            84,
            85,
            86,
            87,
            88,
            89,
            90,
            91,
            92,
            93,
            94,
            95,
            96,
            97,
            98,
            99,
          ]
      insert: [{ index: 7, error: bad row }, { takes: 1m }]
    expect: { attempts: { insert: 101, publish: 1 }, took: 5m }

  - name: too many chunks fail, and nothing is published
    fired: *file
    mocks:
      split: { output: [a, b, c] }
      insert: { item: b, error: bad row }
    expect: { error: bad row, attempts: { publish: 0, archive: 0 } }

  - name: a chunk hangs, and loads at the second try
    fired: *file
    mocks:
      split: { output: [a] }
      insert: [{ hangs: true }, {}]
    expect: { took: 10m1s }
