# Model-written and model-labelled, before the templates were read.
nlu:
- intent: HassTurnOn
  examples: |
    - turn on the [desk lamp](name)
    - [kitchen](area) lights on
    - can you put the [ceiling fan](name) on for me
    - I need some light in the [garage](area)
    - switch the [coffee maker](name) on please
    - get the [porch light](name) going
    - let's have the lights on in the [living room](area)
    - go ahead and power up the [television](name)
    - um turn on the lights in the [bedroom](area)
    - I'd like the [desk lamp](name) on
- intent: HassTurnOff
  examples: |
    - turn off the [ceiling fan](name)
    - kill the lights in the [office](area)
    - shut the [television](name) off
    - could you switch off the [porch light](name) now
    - [bedroom](area) lights off thanks
    - I want the [coffee maker](name) turned off
    - turn off all the lights in the [kitchen](area)
    - okay lights out in the [living room](area)
    - we don't need the [desk lamp](name) anymore, turn it off
    - hey turn the [garage](area) lights off
- intent: HassLightSet
  examples: |
    - set the [desk lamp](name) to [40](brightness) percent
    - make the [bedroom](area) lights [blue](color)
    - dim the [kitchen](area) lights to [20](brightness)%
    - I want the [porch light](name) [red](color)
    - bring the brightness in the [office](area) up to [80](brightness)
    - change the color of the [desk lamp](name) to [green](color)
    - can I get [purple](color) light in the [living room](area)
    - put the [porch light](name) at [10](brightness) percent brightness
- intent: HassClimateSetTemperature
  examples: |
    - set the temperature to [21](temperature) degrees
    - make it [19](temperature) degrees in the [bedroom](area)
    - put the thermostat on [22](temperature)
    - heat the [office](area) to [23](temperature) degrees
    - I'd like the temperature at [20](temperature) please
    - turn the temperature down to [18](temperature)
- intent: HassClimateGetTemperature
  examples: |
    - what's the temperature in the [kitchen](area)
    - how warm is it in the [bedroom](area)
    - is it cold in the [garage](area) right now
    - tell me the [office](area) temperature
    - how many degrees do we have in the [living room](area)
    - do you know how hot it is in here
- intent: HassStartTimer
  examples: |
    - set a timer for [10](minutes) minutes
    - give me a [5](minutes) minute timer
    - I need a timer for [2](hours) hours
    - count down [30](seconds) seconds
    - timer [15](minutes) minutes please
    - could you start a timer for [1](hours) hour and [20](minutes) minutes
- intent: HassCancelTimer
  examples: |
    - cancel the timer
    - get rid of my timer
    - stop the [10](start_minutes) minute timer
    - I don't need that timer, cancel it
- intent: HassGetWeather
  examples: |
    - what's the weather like
    - how's the weather looking today
    - is it raining outside
    - give me the weather report
- intent: HassGetCurrentTime
  examples: |
    - what time is it
    - have you got the time
    - do you know what time it is right now
    - time please
- intent: HassShoppingListAddItem
  examples: |
    - add [milk](item) to the shopping list
    - put [olive oil](item) on my shopping list
    - we need [eggs](item), add them to the shopping list
    - stick [dish soap](item) on the shopping list please
- intent: HassMediaPause
  examples: |
    - pause the music
    - pause the [television](name) for a second
    - hold on, pause that
- intent: HassMediaNext
  examples: |
    - next song
    - skip this one
    - go on to the next track please
- intent: hf_slu_no_intent
  examples: |
    - who won the match last night
    - I'll be home around six
    - tell me a joke
    - how do you spell necessary
    - the kitchen needs painting
    - book a taxi to the station
    - my sister bought a new television
    - what is twelve times nine
    - did you feed the dog
    - that was a good film
    - send an email to my landlord
    - where did I leave my keys
