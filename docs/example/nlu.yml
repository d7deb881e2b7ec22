# A made-up plant shop, for the guide. Its sentences are model-written and model-labelled.
version: "3.1"
nlu:
- intent: order
  examples: |
    - I'd like [two](quantity) [ferns]{"entity": "plant", "value": "fern"} by [friday](date)
    - send me a [monstera](plant) [tomorrow](date)
    - can I buy [3](quantity) [cacti]{"entity": "plant", "value": "cactus"}
    - order [five](quantity) [snake plants]{"entity": "plant", "value": "snake plant"} for [next monday](date)
    - I want to get an [orchid](plant)
    - please deliver [one](quantity) [peace lily](plant) on [March 3rd](date)
    - do you sell [basil](plant)
    - add [12](quantity) [tulips]{"entity": "plant", "value": "tulip"} to my basket
    - get me [a dozen](quantity) [roses]{"entity": "plant", "value": "rose"} [today](date), thanks
    - I'll take the [bonsai](plant) please
- intent: track_order
  examples: |
    - where is order [PL-1042](order_id)
    - has [PL-7731](order_id) shipped yet
    - track my parcel
    - when will my delivery arrive
    - is [PL-2250](order_id) coming [today](date)
    - my package still hasn't come
    - what's the status of my order
    - any news on [PL-9004](order_id)
- intent: cancel_order
  examples: |
    - cancel [PL-3318](order_id)
    - I don't want my order any more
    - please stop the delivery on [saturday](date)
    - call off order [PL-5120](order_id), sorry
    - I changed my mind, don't send it
    - can I withdraw my purchase
    - where has my parcel got to
- intent: plant_care
  examples: |
    - how often should I water a [fern](plant)
    - my [monstera](plant) has yellow leaves
    - does an [orchid](plant) need direct sun
    - when do I repot my [cactus](plant)
    - the leaves are drooping, what can I do
    - which fertiliser is best for [basil](plant)
    - there are bugs on my [peace lily](plant)
    - how much light do succulents need
- intent: greet
  examples: |
    - hello
    - hi there
    - good morning
    - hey, anyone there?
    - good evening
- synonym: monstera
  examples: |
    - swiss cheese plant
- regex: order_id
  examples: |
    - PL-\d{4}
- lookup: plant
  examples: |
    - aloe vera
    - fiddle-leaf fig
    - lavender
    - pothos
    - spider plant
